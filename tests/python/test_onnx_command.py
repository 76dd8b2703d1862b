"""minitensor-onnx, as a program and from the package, and the classifier example."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import model, node, normals
from places import BUILD, DATA
from safetensors.numpy import load_file, save_file

SMALL = DATA / "small.onnx"
PROGRAM = [BUILD / "minitensor-onnx"]
A, B = normals(2, 3), normals(2, 3, seed=1)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(model([node("Sub", ["a", "b"], ["y"])], {"a": A, "b": B}), "sub.onnx")
    np.save("a.npy", A), np.save("lr=1.npy", B), save_file({"b": B, "a": A}, "both.safetensors")


def output_of(*command, status=0):
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.mark.parametrize("program", [PROGRAM, [sys.executable, "-m", "minitensor", "onnx"]])
def test_describe(program):
    text = output_of(*program, "describe", SMALL)
    assert text.startswith("opset 21\n4196 numbers in 2 parameters\ninputs\n")
    assert "  picture: float32 [batch, 1, 4, 4]\noutputs\n  scores: any dtype\n" in text
    assert re.search(r"\n  Conv +1\n", text) and text.endswith("metadata\n  classes: 65\n")


@pytest.mark.parametrize("inputs", ["a.npy lr=1.npy", "b=lr=1.npy a.npy", "both.safetensors"])
def test_run(device, inputs):
    command = [*PROGRAM, "run", "sub.onnx", *inputs.split(), "--device", device]
    assert output_of(*command).startswith(f"y: float32 [2, 3] on {device}\n")
    assert output_of(*command, "-o", "y.npy") == output_of(*command, "-o", "y.safetensors") == ""
    assert np.load("y.npy").tolist() == load_file("y.safetensors")["y"].tolist() == (A - B).tolist()


def test_time(device, cudnn):
    text = output_of(
        *PROGRAM, "time", SMALL, "--size", "batch=3", "--repeats=3", "--device", device
    )
    assert re.match(rf"\d+\.\d+ ms a run on {device} .* the median of 3;", text)
    assert re.search(r"\nConv +conv +1 ", text) and re.search(r"\nNonZero +eager +1 ", text)
    assert sum(map(float, re.findall(r"([\d.]+)%", text))) == pytest.approx(100, abs=0.5)


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("", 2, "give describe, run or time"),
        ("run", 2, "and then a model"),
        ("describe absent.onnx", 1, "absent.onnx.*No such file"),
        ("run sub.onnx a.npy", 1, 'input "b" is missing'),
        ("run sub.onnx a.npy a.npy a.npy", 1, "one input too many"),
        ("run sub.onnx a.npy both.safetensors", 1, '"a" is given twice'),
        ("run sub.onnx c=a.npy", 1, "nor has the model an input"),
        (f"run {SMALL} both.safetensors", 1, "no input of the model"),
        (f"run {SMALL} a.npy", 1, r"must have \[batch, 1, 4, 4\]"),
        (f"run {SMALL} a.npy -o y.npy", 2, "one output"),
        (f"time {SMALL} --size length=2", 2, 'has an axis "length"'),
        (f"time {SMALL} --repeats 0", 2, "1 or more"),
        (f"time {SMALL} --quantize int3", 2, "int8 or int4"),
    ],
)
def test_mistakes(arguments, status, words):
    assert re.search(words, output_of(*PROGRAM, *arguments.split(), status=status))


@pytest.mark.parametrize("shape", [["n", 3, "h", "w"], [1, 3, 40, 40], [1, 40, 40, 3]])
@pytest.mark.linux
def test_the_classifier(device, shape):
    """Its classes are the three colours, and their negatives."""
    axes = [1, 2] if shape[3] == 3 else [2, 3]
    nodes = [
        node("ReduceMean", ["x"], ["m"], axes=axes, keepdims=0),
        node("MatMul", ["m", "w"], ["y"]),
    ]
    proto = model(nodes, weights={"w": np.hstack([np.eye(3), -np.eye(3)]).astype("f")}, opset=13)
    proto.graph.input.append(helper.make_tensor_value_info("x", 1, shape))
    onnx.save(proto, "colours.onnx")
    Path("green.ppm").write_bytes(b"P6 50 30 255\n" + bytes([124, 255, 104]) * 1500)
    Path("labels.txt").write_text("red\ngreen\nblue\ncyan\nmagenta\nyellow\n")
    command = "env", f"MINITENSOR_DEVICE={device}", BUILD / "examples/classify", "colours.onnx"
    lines = output_of(*command, "green.ppm", "labels.txt").splitlines()
    green = (1 - 0.456) / 0.224
    chance = 100 * np.exp(green) / (np.exp(green) + 4 + np.exp(-green))
    assert len(lines) == 5 and lines[0] == f"{chance:6.2f}%  class 1  green"


@pytest.mark.parametrize("program", [PROGRAM, [sys.executable, "-m", "minitensor", "onnx"]])
def test_a_bad_option_is_named(program):
    for word, why in ("--colour", "is not an"), ("-xy", "is not an"), ("--size", "needs a value"):
        printed = output_of(*program, "time", SMALL, "--threads=1", word, status=2)
        assert f'"{word}" {why}' in printed


def test_options_may_stand_anywhere():
    expected = output_of(*PROGRAM, "describe", SMALL)
    assert output_of(*PROGRAM, "--threads", "1", "describe", "--device=cpu", SMALL) == expected
    assert output_of(*PROGRAM, "describe", "--threads=1", "--", SMALL) == expected
