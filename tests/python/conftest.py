"""Which devices the tests run on, and what must hold after each."""

import ctypes
import gc
import os
import re
import subprocess
import sys
import textwrap
from importlib.util import find_spec

import pytest
from hypothesis import HealthCheck, settings

import minitensor as mt

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("HYPOTHESIS_EXAMPLES", 20)),
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")

for variable in "DEVICE", "MEMORY_LIMIT", "MIN_MULTIPROCESSORS", "LOG", "PROFILE":
    os.environ.pop(f"MINITENSOR_{variable}", None)
collect_ignore_glob = [] if find_spec("torch") else ["test_torch*.py"]
IS_WINDOWS = sys.platform == "win32"
# These need a C compiler, MPI, Linux's loader or the C examples.
LINUX_FILES = "abi architecture cublas_pair distributed manual resnet"
collect_ignore = [f"test_{name}.py" for name in LINUX_FILES.split() if IS_WINDOWS]


def pytest_addoption(parser):
    parser.addoption(
        "--gpu", choices=["sim", "real"], help="what gpu:0 is; real leaves out the CPU's cases"
    )
    parser.addoption("--rehearsal", action="store_true", help="the real GPU is the simulated one")


def pytest_terminal_summary(terminalreporter):
    if collect_ignore_glob:
        terminalreporter.write_line("The tests beside PyTorch are left to `make test-torch`.")


def pytest_generate_tests(metafunc):
    if "device" in metafunc.fixturenames:
        devices = ["cpu", "gpu:0"] if metafunc.config.getoption("gpu") else ["cpu"]
        metafunc.parametrize("device", devices, indirect=True)


def is_wanted(item, kind, is_rehearsal):
    if IS_WINDOWS and item.get_closest_marker("linux"):
        return False
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    uses_gpu = "gpu" in item.fixturenames or parameters.get("device") == "gpu:0"
    # PyTorch cannot use the simulated GPU, so a rehearsal runs the same code on the CPU.
    if item.path.name.startswith("test_torch") and (kind == "sim" or is_rehearsal):
        return not uses_gpu and (kind == "sim" or "device" in parameters)
    if kind == "real":
        return uses_gpu and "sim" not in item.fixturenames
    return kind == "sim" or not uses_gpu


def pytest_collection_modifyitems(config, items):
    kind, is_rehearsal = config.getoption("gpu"), config.getoption("rehearsal")
    items[:] = [item for item in items if is_wanted(item, kind, is_rehearsal)]


@pytest.fixture
def device(request):
    """Runs the test on each device, as the default one."""
    with mt.device(request.param) as name:
        yield name


@pytest.fixture
def gpu():
    return "gpu:0"


@pytest.fixture
def gpu_cudnn(request):
    """The simulation has cuDNN only where the real library is installed."""
    is_simulated = request.config.getoption("gpu") == "sim"
    if is_simulated and not os.path.exists(os.environ["MINITENSOR_LIBCUDNN"]):
        pytest.skip("there is no cuDNN to plan with")


@pytest.fixture
def cudnn(request, device):
    if device != "cpu":
        request.getfixturevalue("gpu_cudnn")


def load_simulation():
    library = ctypes.CDLL(os.environ["MINITENSOR_LIBCUDA"])
    for counter in "pending", "refusals", "calls":
        getattr(library, f"cudasim_{counter}").restype = ctypes.c_int64
    return library


@pytest.fixture
def sim(gpu):
    """The simulated driver, with its context current."""
    mt.synchronize(gpu)
    library, context = load_simulation(), ctypes.c_void_p()
    assert library.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert library.cuCtxPushCurrent_v2(context) == 0
    yield library
    assert library.cuCtxPopCurrent_v2(None) == library.cuDevicePrimaryCtxRelease_v2(0) == 0


@pytest.fixture(scope="session", autouse=True)
def nothing_leaks_or_misuses_the_driver(request):
    yield
    gc.collect()
    if request.session.testsfailed == 0:
        for name in ["cpu", "gpu:0"][: 2 if request.config.getoption("gpu") else 1]:
            assert mt.memory_stats(name)["in_use"] == 0
    if request.config.getoption("gpu") == "sim":
        assert load_simulation().cudasim_refusals() == 0


@pytest.fixture
def python():
    """Runs a program in a new interpreter, which must end cleanly, and gives what it printed."""

    def run(program, *arguments, cwd=None, **variables):
        environment = {k: v for k, v in (os.environ | variables).items() if v is not None}
        command = [sys.executable, "-X", "dev", "-c", textwrap.dedent(program), *arguments]
        done = subprocess.run(command, env=environment, cwd=cwd, capture_output=True, timeout=120)
        # Wine itself may complain about a thread that is starting as the process exits.
        complaints = re.sub(r"(?m)^wine client error:.*\n", "", done.stderr.decode())
        assert (done.returncode, complaints) == (0, "")
        return done.stdout.decode().replace(os.linesep, "\n").strip()

    return run
