"""Importing, finding libraries, choosing devices, threads and memory."""

import asyncio
import ctypes
import gc
import os
import re
import shutil
import threading

import pytest
from places import LIBRARY, NO_DRIVER, ROOT

import minitensor as mt
from minitensor._library import c

TRY_IMPORT = """
    try:
        import minitensor
    except ImportError as error:
        print(error)
"""


def test_importing_loads_little_and_starts_nothing(python):
    program = """
        import os, sys
        before = set(sys.modules)
        import minitensor as mt
        assert not {"numpy", "typing", "re", "threading"} & (set(sys.modules) - before)
        assert len(os.listdir("/proc/self/task")) == 1
        with open("/proc/self/maps") as maps:
            assert "libcu" not in maps.read()
        sys.modules["numpy"] = None
        print(mt.asarray([[1, 2]], device="cpu").T.tolist())
    """
    assert python(program, MINITENSOR_DEVICE="auto") == "[[1], [2]]"


def test_a_bad_library_is_named(python):
    assert re.search(
        r"MINITENSOR_LIBRARY: .*no.lib\.so", python(TRY_IMPORT, MINITENSOR_LIBRARY="/no/lib.so")
    )
    other = "kernel32.dll" if os.name == "nt" else "libm.so.6"
    assert f"{other} is not libminitensor" in python(TRY_IMPORT, MINITENSOR_LIBRARY=other)


@pytest.mark.parametrize(
    "file",
    ["cu13/bin/x86_64/cublas64_13.dll", "cublas/bin/cublas64_12.dll"]
    if os.name == "nt"
    else ["cu13/lib/libcublas.so.13", "cublas/lib/libcublas.so.12"],
)
def test_nvidias_wheels_are_found_but_not_in_the_working_directory(python, sim, tmp_path, file):
    site = tmp_path / "site packages"
    (copy := site / "nvidia" / file).parent.mkdir(parents=True)
    shutil.copy(os.environ["MINITENSOR_LIBCUBLAS"], copy)
    program = """
        import sys
        sys.path.append(sys.argv[1])
        import minitensor as mt
        try:
            print(float(mt.ones(3, device="gpu") @ mt.ones(3, device="gpu")))
        except mt.Error:
            pass
        print(sys.argv[1] in mt.doctor()[1])
    """
    unset = {"MINITENSOR_LIBCUBLAS": None, "LD_LIBRARY_PATH": None}
    assert python(program, site, **unset) == "3.0\nTrue"
    assert python(program, site, cwd=site, **unset) == "False"


def test_the_default_device(gpu, monkeypatch):
    assert mt.devices()[:2] == ["cpu", gpu] and mt.auto_device()[0].startswith("gpu")
    assert "compute capability" in mt.describe_device(gpu) and mt.cpu_isa() in mt.describe_device()
    with mt.device(" CUDA:0 ") as name:
        with mt.device("cpu"):
            assert mt.ones(1).device == "cpu"
        assert name == mt.ones(1).device == gpu
    assert mt.default_device() == "cpu"
    monkeypatch.setenv("MINITENSOR_DEVICE", "/gpu:0")
    assert mt.ones(1).device == gpu
    monkeypatch.setenv("MINITENSOR_DEVICE", "tpu")
    with pytest.raises(ValueError, match='MINITENSOR_DEVICE is "tpu"'):
        mt.ones(1)


def test_each_task_has_its_own_device(gpu):
    async def task(name):
        with mt.device(name):
            await asyncio.sleep(0)
            return mt.ones(1).device

    async def both():
        return await asyncio.gather(task(gpu), task("cpu"))

    assert asyncio.run(both()) == [gpu, "cpu"]


def test_only_auto_falls_back(python):
    program = """
        import minitensor as mt
        with mt.device("auto") as name:
            print(name, mt.devices())
        try:
            with mt.device("gpu"):
                print("entered")
        except mt.UnavailableError as error:
            print(mt.auto_device()[1] in str(error))
    """
    assert python(program, **NO_DRIVER) == "cpu ['cpu']\nTrue"


def test_threads_and_memory_settings(device):
    usual = mt.get_num_threads()
    mt.set_num_threads(usual + 1)
    assert mt.get_num_threads() == usual + 1
    mt.set_num_threads(0)
    before = mt.memory_stats()["in_use"]
    mt.reset_peak_memory()
    mt.empty(1024, dtype=mt.uint8)
    assert mt.memory_stats()["peak"] == before + 1024
    mt.trim_memory()
    assert mt.memory_stats()["cached"] == 0
    mt.set_memory_limit(before + 100)
    try:
        with pytest.raises(MemoryError, match="set_memory_limit"):
            mt.empty(1024)
    finally:
        mt.set_memory_limit(None)
    assert mt.empty(1024).size == 1024


def test_calls_release_the_gil():
    """Another thread sees the output half written, which it could not if the call held the GIL."""
    out, seen, done = mt.zeros(1 << 22), threading.Event(), threading.Event()
    ends = [ctypes.c_float.from_address(out[i].data_ptr()) for i in (0, -1)]

    def watch():
        while not done.is_set():
            first, last, again = ends[0].value, ends[1].value, ends[0].value
            if first == again != last:
                seen.set()

    watcher = threading.Thread(target=watch)
    watcher.start()
    for _ in range(2000):
        out += 1
        if seen.is_set():
            break
    done.set()
    watcher.join()
    assert seen.is_set() and not isinstance(c, ctypes.PyDLL)


def test_a_finaliser_in_a_cycle_can_use_its_tensors():
    class Model:
        def __del__(self):
            seen.append(self.weights.tolist())

    seen, weights, model = [], mt.ones(2), Model()
    model.weights, model.cycle = weights, model
    del weights, model
    gc.collect()
    assert seen == [[1, 1]]


@pytest.mark.linux
def test_no_interrupt_is_lost_and_none_leaks(python):
    program = """
        import signal, minitensor as mt
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        a = mt.ones(8)
        before = mt.memory_stats()["in_use"]
        for turn in range(300):
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-4 + turn * 1e-6)
                while True:
                    a * 2 + 1
            except KeyboardInterrupt:
                pass
        print(mt.memory_stats()["in_use"] - before)
    """
    assert python(program) == "0"


@pytest.mark.linux
def test_a_million_cycles_leave_memory_flat(python):
    program = """
        import resource, numpy as np, minitensor as mt

        def cycles(count):
            array = np.ones(4, "float32")
            for i in range(count):
                t = mt.empty(4)
                if i % 20 == 0:
                    np.from_dlpack(mt.from_dlpack(array) + 1), t[1:].__dlpack__(), t.numpy()
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

        before = cycles(20_000)
        print(cycles(1_000_000) - before, mt.memory_stats()["in_use"])
    """
    kilobytes, in_use = map(int, python(program, PYTHONMALLOC="pymalloc").split())
    assert kilobytes < 600 and in_use == 0  # a leak of 16 bytes in one cycle of 20 would be 800


def test_everything_public_is_listed():
    assert {name for name in vars(mt) if not name.startswith("_")} == set(mt.__all__)


def test_the_raw_ctypes_example(python, device):
    program = (ROOT / "examples/ctypes_raw.py").read_text("utf-8")
    printed = python(program, LIBRARY, MINITENSOR_DEVICE=device)
    assert printed == "[14.0, 32.0, 32.0, 77.0]"
