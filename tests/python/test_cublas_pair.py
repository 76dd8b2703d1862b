"""cuBLAS must get the cuBLASLt of its own release, whichever library is wanted first."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from places import COMPILER

# It drives the C library, so that NVIDIA's wheels among the tests' packages play no part.
PROGRAM = """
    import ctypes, os, sys
    c = ctypes.CDLL(os.environ["MINITENSOR_LIBRARY"])
    c.mt_last_error.restype = ctypes.c_char_p
    GPU, FLOAT32, t = 1, 0x1000, ctypes.c_void_p()
    for step, _, path in (each.partition("=") for each in sys.argv[1:]):
        if step == "add":
            c.mt_add_library_folder(path.encode())
        elif step == "open":
            ctypes.CDLL(path)
        else:  # The real cuDNN could not plan with these files, so it gets no handle.
            driver = ctypes.CDLL(os.environ["MINITENSOR_LIBCUDA"])
            driver.cudasim_fail(b"cudnnCreate", ctypes.c_int64(1), 4000)
            assert c.mt_zeros(GPU, FLOAT32, 3, (ctypes.c_int64 * 3)(1, 1, 1), ctypes.byref(t)) == 0
            assert c.mt_conv_into(t, t, None, None, t) and b"cudnnCreate" in c.mt_last_error()
            driver.cudasim_fail(b"cudnnCreate", ctypes.c_int64(1), 4000)
    options, report = (ctypes.c_int32 * 6)(24, 0, 0, 0, 1), ctypes.c_char_p()
    assert c.mt_doctor(options, ctypes.byref(report), ctypes.byref(ctypes.c_int32())) == 0
    print(report.value.decode())
"""


@pytest.fixture
def release(sim, tmp_path):
    """Makes a folder with both files, linked as NVIDIA's are. The products are the simulation's."""
    simulated = Path(os.environ["MINITENSOR_LIBCUBLAS"])

    def make(name, minor):
        folder = tmp_path / name
        folder.mkdir()
        (folder / simulated.name).symlink_to(simulated)
        lt, blas = folder / "libcublasLt.so.13", folder / "libcublas.so.13"
        version = f"unsigned long cublasLtGetVersion(void) {{ return {130000 + 100 * minor}; }}"
        linking = "-shared", "-fPIC", "-Wl,--no-as-needed,--enable-new-dtags,-rpath,$ORIGIN"
        for file, source, needed in (lt, version, []), (blas, "", [lt, simulated]):
            flags = [*linking, f"-Wl,-soname,{file.name}", "-o", f"{file}.{minor}", *needed]
            subprocess.run([*COMPILER, *flags, "-x", "c", "-"], input=source.encode(), check=True)
            file.symlink_to(f"{file}.{minor}")
        return str(folder)

    return make


@pytest.fixture
def doctor(python):
    def run(*steps, **variables):
        usual = {"MINITENSOR_LIBCUBLAS": None, "MINITENSOR_LIBCUDNN": "/no/such.so"}
        return json.loads(python(PROGRAM, *steps, **usual | variables))

    return run


def folders(report):
    """Of cuBLAS and of cuBLASLt."""
    cublas = report["libraries"]["cuBLAS"]
    assert cublas["usable"] and report["devices"][1]["self_test"]["matmul"] == "pass", report
    return [os.path.dirname(cublas[key]) for key in ("path", "lt_path")]


def test_the_loaders_path_does_not_part_them(release, doctor):
    wheel, toolkit = release("wheel", 0), release("toolkit", 1)
    assert folders(doctor(f"add={wheel}", LD_LIBRARY_PATH=toolkit)) == [wheel, wheel]
    named = f"{wheel}/libcublas.so.13"
    assert folders(doctor(MINITENSOR_LIBCUBLAS=named, LD_LIBRARY_PATH=toolkit)) == [wheel, wheel]


def test_convolving_first_does_not_part_them(release, doctor, gpu_cudnn):
    cudnn, toolkit = os.environ["MINITENSOR_LIBCUDNN"], release("toolkit", 0)
    report = doctor("convolve", MINITENSOR_LIBCUDNN=cudnn, LD_LIBRARY_PATH=toolkit)
    assert folders(report) == [toolkit, toolkit]


def test_cublas_follows_the_cublaslt_that_another_library_loaded(release, doctor):
    theirs, ours = release("theirs", 0), release("ours", 1)
    assert folders(doctor(f"open={theirs}/libcublasLt.so.13", f"add={ours}")) == [theirs, theirs]


def test_two_releases_are_refused_but_two_copies_of_one_are_not(release, doctor):
    theirs, same, other = release("theirs", 0), release("same", 0), release("other", 1)
    opened = f"open={theirs}/libcublasLt.so.13"
    assert folders(doctor(opened, MINITENSOR_LIBCUBLAS=f"{same}/libcublas.so.13")) == [same, theirs]
    report = doctor(opened, MINITENSOR_LIBCUBLAS=f"{other}/libcublas.so.13")
    assert not report["passed"] and report["devices"][1]["self_test"]["matmul"] == "fail"
    words = f"is of cuBLAS 13.1.0, but this process has the cuBLASLt of 13.0.0, from {theirs}/"
    assert words in report["problems"][0]
