"""examples/resnet on small seeded networks, against NumPy."""

import re
import subprocess

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from places import BUILD

import minitensor as mt

PROGRAM = BUILD / "examples/resnet"
MEAN, DEVIATION = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


class Network:
    """Runs a ResNet in float64, and makes each parameter when it is first needed."""

    def __init__(self, is_bottleneck):
        self.is_bottleneck, self.weights = is_bottleneck, {}
        self.random = np.random.default_rng(1)

    def parameter(self, name, shape, low, high):
        made = self.random.uniform(low, high, shape).astype("float32")
        return self.weights.setdefault(name, made).astype("float64")

    @staticmethod
    def windows(x, kernel, stride, fill):
        padded = np.pad(x, [(0, 0)] * 2 + [(kernel // 2,) * 2] * 2, constant_values=fill)
        return sliding_window_view(padded, (kernel, kernel), (2, 3))[:, :, ::stride, ::stride]

    def layer(self, x, conv, norm, outputs, kernel, stride):
        bound = (4 / (x.shape[1] * kernel**2)) ** 0.5
        w = self.parameter(f"{conv}.weight", (outputs, x.shape[1], kernel, kernel), -bound, bound)
        y = np.einsum("nchwij,kcij->nhwk", self.windows(x, kernel, stride, 0), w, optimize=True)
        mean, bias = (
            self.parameter(f"{norm}.{n}", outputs, -0.3, 0.3) for n in ("running_mean", "bias")
        )
        var, scale = (
            self.parameter(f"{norm}.{n}", outputs, 0.5, 1.5) for n in ("running_var", "weight")
        )
        self.weights[f"{norm}.num_batches_tracked"] = np.array(7)
        return ((y - mean) / np.sqrt(var + 1e-5) * scale + bias).transpose(0, 3, 1, 2)

    def block(self, x, name, width, stride):
        layers = [(width, 3, stride), (width, 3, 1)]
        if self.is_bottleneck:
            layers = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        y = x
        for i, layer in enumerate(layers, 1):
            y = self.layer(y.clip(0), f"{name}.conv{i}", f"{name}.bn{i}", *layer)
        if y.shape != x.shape:
            x = self.layer(x, f"{name}.downsample.0", f"{name}.downsample.1", y.shape[1], 1, stride)
        return (x + y).clip(0)

    def __call__(self, x):
        x = self.layer(x, "conv1", "bn1", 4, 7, 2).clip(0)
        x = self.windows(x, 3, 2, -np.inf).max((4, 5))
        for stage, count in enumerate([2, 1, 2, 1], 1):
            for i in range(count):
                x = self.block(x, f"layer{stage}.{i}", 4 * stage, 2 if stage > 1 and i == 0 else 1)
        w = self.parameter("fc.weight", (10, x.shape[1]), -0.3, 0.3)
        return x.mean((2, 3)) @ w.T + self.parameter("fc.bias", 10, -1, 1)


@pytest.fixture
def run(tmp_path):
    def run(weights, image, *options):
        """`image` is an array, or a file's bytes."""
        if isinstance(weights, dict):
            mt.save(tmp_path / "weights.safetensors", weights)
        path = tmp_path / "image"
        with path.open("wb") as file:
            file.write(image) if isinstance(image, bytes) else np.save(file, image)
        command = [
            PROGRAM,
            "weights.safetensors",
            path,
            "--repeats=1",
            "--logits=out.npy",
            *options,
        ]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)

    return run


def check_logits(done, folder, wanted, tolerance=1e-4):
    assert (done.returncode, done.stderr) == (0, "")
    np.testing.assert_allclose(np.load(folder / "out.npy"), wanted, rtol=0, atol=tolerance)


@pytest.mark.parametrize("is_bottleneck", [False, True])
def test_logits_and_the_top_five(run, tmp_path, device, cudnn, is_bottleneck):
    network, x = Network(is_bottleneck), np.random.default_rng(2).normal(size=(2, 3, 50, 67))
    wanted = network(x)
    (tmp_path / "labels").write_text("\r\n".join(f"name {i}" for i in range(10)), "utf-8-sig")
    done = run(network.weights, x, f"--device={device}", "--labels=labels")
    check_logits(done, tmp_path, wanted)
    chances = np.exp(wanted) / np.exp(wanted).sum(1, keepdims=True)
    top = np.argsort(-wanted)[:, :5]
    lines = np.array(re.findall(r"([\d.]+)%  class (\d+)  name (\d+)\n", done.stdout), float)
    assert lines[:, 1].tolist() == lines[:, 2].tolist() == top.ravel().tolist()
    np.testing.assert_allclose(
        lines[:, 0], 100 * np.take_along_axis(chances, top, 1).ravel(), atol=0.01
    )
    assert re.search(rf"\n[\d.]+ ms a run on {device} ", done.stdout)


def test_labels_as_editors_save_them(run, tmp_path):
    network, x = Network(False), np.ones((1, 3, 32, 32), "f")
    network(x)  # makes the weights
    names = [f"café {i}" for i in range(10)]

    def labelled(text, encoding="utf-8"):
        (tmp_path / "labels").write_bytes(text.encode(encoding))
        return run(network.weights, x, "--labels=labels")

    for ending, last in ("\n", ""), ("\r\n", "\r\n"), ("\r", "\r"), ("\n", "\n \n\n"):
        shown = re.findall(r"class (\d)  café (\d)\n", labelled(ending.join(names) + last).stdout)
        assert len(shown) == 5 and all(number == name for number, name in shown)
    text = "\n".join(names)
    for done, words in (
        (labelled("background\n" + text), "has 11 lines, but the network has 10 classes"),
        (labelled("\n" + text), "has 11 lines"),
        (labelled("\n".join(names[1:])), "has 9 lines"),
        (labelled(text, "utf-16"), "is UTF-16"),
        (labelled(text, "utf-16-be"), "is UTF-16"),
        (labelled(text, "cp1252"), "older encoding"),
    ):
        assert (done.returncode, done.stdout) == (1, "") and words in done.stderr


def test_every_form_of_an_image(run, tmp_path):
    picture = np.random.default_rng(3).integers(0, 256, (224, 224, 3), "uint8")
    network, x = Network(False), (picture / 255 - MEAN) / DEVIATION
    wanted = network(x.transpose(2, 0, 1)[None])
    for image in (
        b"P6\n224 224\n255\n" + picture.tobytes(),
        b"P6 # comment\r\n224\t224 #\n65535 " + (257 * picture.astype(int)).astype(">u2").tobytes(),
        picture,
        picture.transpose(2, 0, 1),
        x.astype("float32"),
        x[None],
    ):
        check_logits(run(network.weights, image), tmp_path, wanted)


@pytest.mark.parametrize("size", [(512, 600), (160, 128)])
def test_a_picture_is_scaled_to_256_and_its_middle_kept(run, tmp_path, size):
    """Resampling keeps a ramp straight, so the result is known."""

    def ramp(rows, columns):
        down, across = np.meshgrid(rows / size[0], columns / size[1], indexing="ij")
        return np.stack([down, across, (down + across) / 2], -1)

    pixels = (65535 * ramp(*(np.arange(n) + 0.5 for n in size))).round().astype(">u2")
    middle = ramp(*(n / 2 + (np.arange(224) - 111.5) * min(size) / 256 for n in size))
    network = Network(False)
    wanted = network(((middle - MEAN) / DEVIATION).transpose(2, 0, 1)[None])
    image = b"P6 %d %d 65535\n" % size[::-1] + pixels.tobytes()
    check_logits(run(network.weights, image), tmp_path, wanted)


def test_refusals(run):
    network, x = Network(True), np.ones((1, 3, 32, 32))
    network(x)
    weights = network.weights
    for given, image, words in [
        (weights, b"\xff\xd8\xff\xe0", "neither a binary PPM"),
        (weights, b"P6 2 2 255\nabc", "truncated"),
        (weights, b"P6 2 99999999999999999999 255\n", "bad PPM header"),
        (weights, np.ones((4, 5, 6)), "must be [3, H, W] or [H, W, 3]"),
        (weights, np.ones((4, 4, 3), int), "is int64, but must be a uint8 picture"),
        ({"other": x}, x, "no ResNet in torchvision's naming"),
        ({k: v for k, v in weights.items() if k != "layer2.0.bn1.bias"}, x, "layer2.0.bn1.bias"),
        (
            weights | {"layer1.0.se.fc1.weight": x},
            x,
            "has 1 tensor that a plain ResNet does not use",
        ),
    ]:
        done = run(given, image)
        assert (done.returncode, words in done.stderr) == (1, True), done.stderr
    for option in "--repeats=0", "--colour", "extra":
        assert run(None, x, option).returncode == 2
