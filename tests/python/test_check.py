"""The container check, from its program and from `python -m minitensor bench`."""

import json
import os
import re
import subprocess
import sys

import pytest
from places import BUILD, NO_DRIVER

IN_C, IN_PYTHON = [BUILD / "examples/matmul_bench"], [sys.executable, "-m", "minitensor", "bench"]
SMALL = "--size 70x50x30 --repeats 2 --duration 0.01 --copy-size 1"
RELEASED = {*"m k n repeats dtype precision version cpu gpu speedup ok".split()}
RELEASED_OF_A_DEVICE = {
    *"device description warmup_seconds run_seconds gflops error tolerance ok".split()
}


def run(options, program=IN_C, **variables):
    """Gives the exit status, stdout and stderr."""
    command = [*program, *SMALL.split(), *options.split()]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, timeout=120)
    return done.returncode, *(t.decode().replace("\r\n", "\n") for t in (done.stdout, done.stderr))


def report(options="", program=IN_C, **variables):
    status, text, complaints = run(f"{options} --json", program, **variables)
    found = json.loads(text)
    assert found.keys() >= RELEASED and found["ok"] == (status == 0) == (not found["problems"])
    assert len(complaints.splitlines()) == len(found["problems"])
    return status, found


def verdicts(found):
    return [each["verdict"] for each in found["products"]]


@pytest.fixture(params=[IN_C, IN_PYTHON], ids=["C", "Python"])
def program(request):
    return request.param


def test_without_a_gpu(program):
    status, text, _ = run("--device all", program, **NO_DRIVER)
    assert status == 0 and text.endswith("\nresult: ok\n")
    assert re.search(r"^warmup: \d+\.\d{6} n/a\nrun time: \d+\.\d{6} n/a$", text, re.M)
    assert re.search(r"^cpu +float32 +[\d.]+ +[\d.]+ +[\d.]+% +- +\S+e-0\d +ok$", text, re.M)
    found = report("", program, **NO_DRIVER)[1]
    assert found["cpu"].keys() >= RELEASED_OF_A_DEVICE and found["cpu"] == found["products"][0]
    assert (found["gpu"], found["speedup"]) == (None, None)
    assert re.search("No such file|without CUDA, because", found["no_gpu_reason"])


def test_the_figures_follow_from_each_other():
    found = report("--device cpu --dtype all")[1]
    dtypes = [each["dtype"] for each in found["products"]]
    assert dtypes == ["float32", "float64", "float16", "bfloat16"]
    for each in found["products"]:
        assert each["gflops"] * each["run_seconds"] == pytest.approx(2e-9 * 70 * 50 * 30 * 2)
        share = 100 * each["sustained_gflops"] / each["peak_gflops"]
        assert each["efficiency"] == pytest.approx(share) and each["error"] <= each["tolerance"]
    (memory,) = found["memory"]
    assert memory["gb_per_second"] > 0 and memory["peak_gb_per_second"] is None


@pytest.mark.parametrize(
    ("options", "variables", "status", "words"),
    [
        ("--device gpu", NO_DRIVER, 1, "CUDA|driver"),
        ("--require-gpu", NO_DRIVER, 1, "1 GPU is required, but 0 found; .*(CUDA|driver)"),
        ("", {"MINITENSOR_DEVICE": "tpu"}, 1, 'MINITENSOR_DEVICE is "tpu"'),
        ("", {"MINITENSOR_NUM_THREADS": "many"}, 1, "MINITENSOR_NUM_THREADS"),
        ("--device cpu --size 4611686018427387906", {}, 1, "too large"),
        ("--device cpu --size 1 --min-efficiency 50%", {}, 1, "cpu reaches .* of its float32 peak"),
        ("--threads 2000", {}, 2, "at most 1024"),
        ("--dtype \udcff", {}, 2, '"\ufffd+", but must be float32'),
        ("--colour", {}, 2, '"--colour"'),
        ("-x", {}, 2, '"-x"'),
    ],
)
def test_a_failure_is_json_too(program, options, variables, status, words):
    got, found = report(options, program, **variables)
    assert got == status and re.search(words, found["problems"][0])


def test_python_gives_its_own_name_and_cures():
    assert run("--help", IN_PYTHON)[1].startswith("Usage: python -m minitensor bench [")
    assert "or set_memory_limit" in run("", IN_PYTHON, MINITENSOR_MEMORY_LIMIT="1K")[2]


def test_the_copies_fit_the_memory():
    status, found = report("--device cpu --copy-size 256", MINITENSOR_MEMORY_LIMIT="4M")
    assert (status, found["memory"][0]["copy_bytes"]) == (0, 1 << 20)


def test_a_slow_gpu_is_a_warning_and_on_request_a_failure(sim, program):
    status, text, _ = run("", program)
    assert status == 0 and text.endswith("result: ok, but slow: see the warnings\n")
    assert re.search(r"^warning: gpu:0 reaches only .* float32 peak: it is throttled", text, re.M)
    assert re.search(r"^gpu:0 +1.00 +[\d.]+ +64.0 +[\d.]+% +[\d.]+ +[\d.]+ +\w+$", text, re.M)
    status, found = report("--min-efficiency 50", program)
    assert (status, found["verdict"], verdicts(found)) == (1, "SLOW", ["ok", "SLOW"])
    assert found["gpu"].keys() >= RELEASED_OF_A_DEVICE and found["speedup"] > 0
    status, text, _ = run("--min-efficiency 1e-9", program)
    assert status == 0 and text.endswith("GPU reaches at least 1e-09% of its peaks\nresult: ok\n")


def test_memory_is_judged_too(sim):
    # One thread's memcpy, which is what the simulation does, is far from 640 GB/s.
    found = report("--min-efficiency 50", CUDASIM_DEVICES="bus_bits=2560")[1]
    assert [each["verdict"] for each in found["memory"]] == ["ok", "SLOW"]
    assert found["memory"][1]["peak_gb_per_second"] == 640


def test_every_gpu_is_checked_and_one_that_fails_stops_no_other(sim):
    three = {"CUDASIM_DEVICES": "reaches=3;cc=3.5;name=C"}
    status, found = report("--device all", **three)
    assert (status, verdicts(found)) == (1, ["ok", "low", "n/a", "low"])
    assert "CUDA_ARCHS=35" in found["problems"][0]
    peers = [[(p["device"], p["direct"]) for p in each["peers"]] for each in found["memory"]]
    assert peers == [[], [("gpu:2", True)], [], [("gpu:0", False)]]
    text = run("--device all", **three)[1]
    assert re.search(r"^gpu:0 +- +n/a +[\d.]+\ngpu:1 .*\ngpu:2 +[\d.]+\* +n/a +-$", text, re.M)


def test_required_gpus_must_be_there_and_start(sim):
    status, found = report("--require-gpu 2", CUDASIM_DEVICES="name=A;name=B")
    assert status == 0 and "only one of 2 GPUs is checked" in found["warnings"][0]
    for count, variables, words in [
        (2, {}, "2 GPUs are required, but 1 found"),
        (2, {"CUDASIM_DEVICES": "name=A;cc=3.5"}, "CUDA_ARCHS=35"),
        (1, {"MINITENSOR_MIN_MULTIPROCESSORS": "99"}, "but auto takes none"),
    ]:
        assert words in report(f"--require-gpu={count}", **variables)[1]["problems"][0]


# From NVIDIA's data sheets: the card, its multiprocessors and boost clock in MHz, and its dense
# TFLOP/s in float32, float64, float16 (summed in float32) and TF32. The H100's last two are
# quoted at 1,830 MHz.
@pytest.mark.parametrize(
    ("card", "multiprocessors", "clock", "published"),
    [
        ("NVIDIA GeForce RTX 2070,cc=7.5", 36, 1620, (7.5, 0.233, 29.9, 7.5)),
        ("Tesla T4,cc=7.5", 40, 1590, (8.1, 0.254, 65, 8.1)),
        ("NVIDIA A100-SXM4-40GB,cc=8.0", 108, 1410, (19.5, 19.5, 312, 156)),
        ("NVIDIA GeForce RTX 3090,cc=8.6", 82, 1695, (35.6, 0.556, 71, 35.6)),
        ("NVIDIA A10,cc=8.6", 72, 1695, (31.2, 0.488, 125, 62.5)),
        ("NVIDIA A10G,cc=8.6", 80, 1710, (35, 0.547, None, None)),
        ("NVIDIA L4,cc=8.9", 58, 2040, (30.3, 0.473, 121, 60)),
        ("NVIDIA L40,cc=8.9", 142, 2490, (90.5, 1.41, None, None)),
        ("NVIDIA H100,cc=9.0", 132, 1980, (66.9, 66.9, 989 * 1980 / 1830, 495 * 1980 / 1830)),
        ("NVIDIA GeForce RTX 5090,cc=12.0", 170, 2407, (104.8, 1.64, 209.5, 104.8)),
        ("Of the future,cc=19.0", 100, 2000, (None,) * 4),
    ],
)
def test_peaks_are_the_published_ones(sim, card, multiprocessors, clock, published):
    cards = {"CUDASIM_DEVICES": f"name={card},multiprocessors={multiprocessors}"}
    products = report("--dtype all --duration 0", **cards)[1]["products"][4:7]
    products.append(report("--precision fast --duration 0", **cards)[1]["gpu"])
    peaks = [each["peak_gflops"] for each in products]  # at the simulation's 1,000 MHz
    wanted = [each and pytest.approx(each, rel=0.01) for each in published]
    assert [peak and peak * clock / 1e6 for peak in peaks] == wanted


def test_an_unknown_peak_is_not_passed_unseen(sim):
    future = {"CUDASIM_DEVICES": "cc=19.0"}
    assert re.search(r"^gpu:0 +float32 +[\d.]+ +unknown +unknown ", run("", **future)[1], re.M)
    status, found = report("--min-efficiency 1e-9", **future)
    assert status == 1 and "peak of gpu:0 is unknown" in found["problems"][0]
