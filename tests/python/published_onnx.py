"""Real models against ONNX Runtime. `make test-onnx` runs this."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnx_models import assert_same, ints, model, node, ours, theirs
from places import BUILD

import minitensor as mt
from bench import onnx_files

EXPORTS = BUILD / "onnx"
MODELS = {m.name: m for m in onnx_files.TIMED + onnx_files.OTHERS}


def compare(name, path, feeds, device, tolerance=1e-4):
    loaded, expected = mt.onnx.load(path, device), theirs(path, feeds)
    for _ in range(1 if device == "cpu" else 3):  # a GPU launches, captures, and then replays
        results = ours(loaded, feeds)
        assert_same(results, expected, tolerance)
    error = max(
        np.abs(a - b).max() / np.abs(b).max() for a, b in zip(results, expected, strict=True)
    )
    print(f"{name} on {device}: within {error:.1e} of the largest output")


@pytest.mark.parametrize("name", MODELS)
def test_on_the_cpu(name):
    tolerance = 1e-3 if name == "Piper" else 1e-4  # its phases add up over many samples
    compare(name, MODELS[name].file(EXPORTS), MODELS[name].feeds, "cpu", tolerance)


@pytest.mark.parametrize(
    ("name", "feeds"),
    [
        ("MiniLM, 1×16", onnx_files.tokens(1, 4)),
        ("MobileNetV2", onnx_files.normals(1, 3, 224, 224)),
    ],
)
def test_on_a_gpu(gpu, name, feeds):
    compare(name, MODELS[name].file(EXPORTS), feeds, gpu)


def test_quantised_minilm(device):
    """One rounding that falls the other way moves all that follows, much as quantising does.

    So its distance from the float32 model is what must be the same as in ONNX Runtime.
    """
    feeds = onnx_files.tokens(*((8, 128) if device == "cpu" else (1, 4)))
    path = onnx_files.QUANTIZED[0].file(EXPORTS)
    (exact,) = theirs(MODELS["MiniLM, 1×16"].file(EXPORTS), feeds)
    (result,), (expected,) = ours(mt.onnx.load(path), feeds), theirs(path, feeds)
    own, peers, between = (
        (a - b).std() for a, b in [(result, exact), (expected, exact), (result, expected)]
    )
    print(
        f"Quantised MiniLM on {device}: {own:.4f} from float32, ONNX Runtime {peers:.4f};"
        f" {between:.4f} apart"
    )
    assert own < 1.05 * peers and between < peers


def test_fine_tuning_minilm(tmp_path):
    loaded, feeds = mt.onnx.load(MODELS["MiniLM, 1×16"].file(EXPORTS)), onnx_files.tokens(4, 8)
    for parameter in loaded.parameters().values():
        parameter.requires_grad = True
    optimizer, losses = mt.optim.AdamW(loaded.parameters().values(), lr=1e-4), []
    for _ in range(8):
        logits = loaded.run(feeds)["last_hidden_state"].mean(1)[:, :4]
        (loss := mt.cross_entropy(logits, mt.arange(4))).backward()
        assert all(parameter.grad is not None for parameter in loaded.parameters().values())
        optimizer.step()
        optimizer.zero_grad()
        losses.append(float(loss.detach()))
    assert losses[-1] < losses[0] / 2
    loaded.save(tmp_path / "tuned.onnx")
    assert_same(ours(loaded, feeds), theirs(tmp_path / "tuned.onnx", feeds), 1e-4)


def test_a_model_of_over_2_gb_is_saved_in_two_files(tmp_path):
    count = 2**29 + 8
    with open(tmp_path / "zeros", "wb") as file:
        file.truncate(4 * count)
    stored = TensorProto(name="w", data_type=1, dims=[count], data_location=TensorProto.EXTERNAL)
    stored.external_data.add(key="location", value="zeros")
    feeds = {"i": ints(0, count - 1)}
    proto = model([node("Gather", ["w", "i"], ["y"])], feeds, weights={"w": stored})
    onnx.save(proto, tmp_path / "large.onnx")
    loaded = mt.onnx.load(tmp_path / "large.onnx")
    loaded.parameters()["w"][-1] = 7
    loaded.save(tmp_path / "saved.onnx")
    del loaded
    assert theirs(tmp_path / "saved.onnx", feeds)[0].tolist() == [0, 7]
    (tmp_path / "saved.onnx.data").unlink()
