"""The doctor's two commands, which must agree."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from places import BUILD, NO_DRIVER

import minitensor as mt

PROGRAM = BUILD / "minitensor-doctor"
# In a test of the timeout nothing else may be slow, and these take time to load.
ONLY_THE_DRIVER = {f"MINITENSOR_LIB{name}": "/no/such.so" for name in ("CUBLAS", "CUDNN", "NCCL")}
TWO = "name=Big,multiprocessors=15,reaches=2;name=Small,multiprocessors=3"
ALL_PASS = dict.fromkeys(["copy", "random", "matmul", "float16", "convolution", "nccl"], "pass")
CPU_PASSES = ALL_PASS | {"nccl": "not run"}


@pytest.fixture(params=["C", "Python"])
def doctor(request):
    """Gives the exit status and the output."""
    command = [PROGRAM] if request.param == "C" else [sys.executable, "-m", "minitensor", "doctor"]

    def run(*arguments, **variables):
        done = subprocess.run(
            [*command, *arguments], env=os.environ | variables, capture_output=True, timeout=120
        )
        assert done.returncode == 2 or not done.stderr
        text = (done.stdout + done.stderr).decode().replace("\r\n", "\n")
        return done.returncode, json.loads(text) if "--json" in arguments else text

    return run


@pytest.fixture
def whole_sim(sim, gpu_cudnn):
    if not os.path.exists(os.environ["MINITENSOR_LIBNCCL"]):
        pytest.skip("there is no nccl.h")


def test_no_gpu_is_a_failure_only_if_one_is_required(doctor):
    status, report = doctor("--json", **NO_DRIVER)
    assert (status, report["passed"], report["auto"]["device"]) == (0, True, "cpu")
    (cpu,) = report["devices"]
    assert cpu["self_test"] == CPU_PASSES and cpu["threads"] == mt.get_num_threads()
    assert not report["libraries"]["driver"]["usable"]
    assert re.search("No such file|without CUDA", report["problems"][0])
    assert "no GPU is required" in report["passed_because"]
    assert re.search(r"\nnote .*no GPU is required.*\nresult +pass\n$", doctor(**NO_DRIVER)[1])
    status, text = doctor("--require-gpu", **NO_DRIVER)
    assert status == 1 and "\nnote " not in text
    assert doctor("--require-gpu=0", **NO_DRIVER)[0] == 0


@pytest.mark.parametrize(
    "option",
    ["--require-gpu=-1", "--require-gpu=1.5", "--timeout=soon", "--timeout=nan", "--colour", "now"],
)
def test_a_bad_option_is_refused(doctor, option):
    status, text = doctor(option)
    assert status == 2 and "self-test" not in text


@pytest.mark.parametrize(
    "variable", ["DEVICE", "NUM_THREADS", "CPU_ISA", "MEMORY_LIMIT", "MIN_MULTIPROCESSORS", "LOG"]
)
def test_a_bad_variable_is_named(doctor, variable):
    name = f"MINITENSOR_{variable}"
    status, report = doctor("--json", **NO_DRIVER, **{name: 'é"\n\udcff'}, NVIDIA_API_KEY="secret")
    assert status == 1 and report["variables"][name] == 'é"\n\ufffd'
    assert any(name in problem for problem in report["problems"])
    assert "secret" not in str(report)


def test_a_default_device_that_is_absent_fails(doctor):
    status, text = doctor(MINITENSOR_DEVICE="gpu:3", **NO_DRIVER)
    assert status == 1 and "MINITENSOR_DEVICE is gpu:3, which is not there" in text


def test_two_gpus(doctor, whole_sim):
    status, report = doctor("--json", "--require-gpu=2", CUDASIM_DEVICES=TWO)
    assert (status, report["problems"], report["auto"]["device"]) == (0, [], "gpu:0")
    assert [d["self_test"] for d in report["devices"]] == [CPU_PASSES, ALL_PASS, ALL_PASS]
    assert [d["multiprocessors"] for d in report["devices"][1:]] == [15, 3]
    assert report["peer_access"] == [[True, True], [False, True]]
    for name, library in report["libraries"].items():
        variable = "CUDA" if name == "driver" else name.upper()
        assert library["usable"] and library["path"] == os.environ[f"MINITENSOR_LIB{variable}"]
    assert report["libraries"]["cuBLAS"]["version"] == "13.0.0"

    status, text = doctor("--require-gpu", "3", CUDASIM_DEVICES=TWO)
    assert status == 1 and "3 GPUs are required, but 2 found" in text
    assert re.search(r"^gpu:0( +pass){6} +- yes\ngpu:1( +pass){6} +no +-$", text, re.M)
    assert "peak memory bandwidth 64 GB/s, NUMA node -1" in text
    assert text.count("problem") == 1 and len(text.splitlines()) <= 32


def test_one_bad_gpu_fails_the_check(doctor, whole_sim):
    status, report = doctor("--json", "--require-gpu", CUDASIM_DEVICES="name=A;name=Old,cc=3.5")
    assert status == 1 and report["devices"][1]["self_test"] == ALL_PASS
    assert report["devices"][2]["free_memory"] is None
    assert any("CUDA_ARCHS=35" in problem for problem in report["problems"])


def test_a_missing_library_fails_only_its_own_check(doctor, whole_sim):
    for name, *checks in ("cuDNN", "convolution"), ("cuBLAS", "matmul", "float16"):
        status, report = doctor("--json", **{f"MINITENSOR_LIB{name.upper()}": "/no/such.so"})
        assert status == 1 and report["devices"][1]["self_test"] == ALL_PASS | dict.fromkeys(
            checks, "fail"
        )
        assert report["libraries"][name]["sought"] == "/no/such.so"
        (problem,) = report["problems"]
        assert "No such file or directory; correct that variable" in problem


def test_gpus_pass_without_nccl_and_the_report_says_why(doctor, whole_sim):
    status, text = doctor(MINITENSOR_LIBNCCL="/no/such.so")
    assert status == 0 and re.search(r"^gpu:0( +pass){5} +not run$", text, re.M)
    assert re.search(r"problem +cannot load NCCL.*\nnote .*through the host\nresult +pass", text)


@pytest.mark.linux
def test_the_drivers_versions(doctor, sim, tmp_path):
    file = tmp_path / "libcuda.so.535.104.05"
    file.write_bytes(Path(os.environ["MINITENSOR_LIBCUDA"]).read_bytes())
    (tmp_path / "libcuda.so.1").symlink_to(file)
    variables = {"MINITENSOR_LIBCUDA": "", "LD_LIBRARY_PATH": str(tmp_path), "CUDASIM_DEVICES": ""}
    text = doctor(**variables, CUDASIM_DRIVER_VERSION="12020")[1]
    assert re.search(r"libcuda.so.1, version 535.104.05, .*runs CUDA up to 12.2", text)
    assert "is cuBLAS 13, but the NVIDIA driver runs CUDA 12 at most" in text


@pytest.mark.parametrize(
    ("function", "step"),
    [("cuInit", "starting the NVIDIA driver"), ("cuModuleLoadData", "starting gpu:0")],
)
def test_a_hung_driver_is_named(doctor, sim, function, step):
    status, report = doctor("--json", "--timeout=1.5", CUDASIM_HANG=function, **ONLY_THE_DRIVER)
    assert (status, report["timed_out"], report["devices"][0]["self_test"]) == (1, True, CPU_PASSES)
    assert f"timed out after 1.5 s, while {step}" in report["problems"][-1]


def test_a_hung_copy_leaves_the_rest_unknown(doctor, sim):
    hang = {"CUDASIM_DEVICES": TWO, "CUDASIM_HANG": "cuMemcpyPeerAsync"}
    report = doctor("--json", "--timeout=1.5", **hang, **ONLY_THE_DRIVER)[1]
    assert report["peer_access"] == [[True, True], [None, None]]
    assert report["devices"][1]["self_test"]["copy"] == "not run"
    assert "IOMMU" in report["problems"][-1]


def test_the_function():
    passed, report = mt.doctor(require_gpu=99)
    assert not passed and "99 GPUs are required" in report
    with pytest.raises(mt.ArgumentError, match="timeout is -1"):
        mt.doctor(timeout=-1)
    with pytest.raises(mt.ArgumentError, match="require_gpu is -1"):
        mt.doctor(require_gpu=-1)
