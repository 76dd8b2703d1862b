"""Python's surface of the tape, the losses, the optimisers and checkpoints."""

import copy
import gc
import math
import pickle
import threading

import numpy as np
import pytest
from pairs import leaf
from places import DATA
from safetensors.numpy import load_file

import minitensor as mt


def test_gradients(device):
    w = leaf([[1.0, 2.0], [3.0, 4.0]])
    assert (w.grad, w.is_leaf, "requires_grad=True" in repr(w)) == (None, True, True)
    y = (w.T[::-1, None] ** 2).sum(dtype=mt.float64) + w.to("cpu")[0, 0].to(device).astype(
        "float64"
    )
    assert (y.requires_grad, y.is_leaf, y.grad, y.detach().requires_grad) == (
        True,
        False,
        None,
        False,
    )
    y.backward()
    assert (w.grad.tolist(), w.grad.device) == ([[3, 4], [6, 8]], device)
    w.grad *= 0.5
    (w @ w.detach()[0]).backward([1, 0])
    assert w.grad.tolist() == [[2.5, 4], [3, 4]]
    with mt.no_grad():
        w -= 2 * w.grad
    w.grad = None
    assert (w.tolist(), w.grad, w.requires_grad) == ([[-4, -6], [-3, -4]], None, True)


def test_augmented_assignment_is_recorded(device):
    w, total = leaf([1.0, 2.0]), mt.zeros(2)
    total += w
    total *= w
    total @= mt.asarray([[1.0, 0.0], [0.0, 3.0]])
    total.sum().backward()
    assert w.grad.tolist() == [2, 12]


def test_a_numpy_array_on_the_left_keeps_the_gradient():
    w, x = leaf([1.0, 2.0]), np.eye(2, dtype="float32")
    ((x @ w).sum() + (x[0] * w).sum() + (x[1] - w).sum()).backward()
    assert w.grad.tolist() == [1, 0]
    with mt.no_grad():
        x[0] += w
    assert x[0].tolist() == [2, 2]


def test_what_would_give_a_wrong_gradient_is_refused():
    w, x = leaf([1.0, 2.0]), mt.ones(2)
    with pytest.raises(mt.GradientError, match=r"subtract: the output is a leaf.*use no_grad"):
        w -= 1
    with pytest.raises(mt.GradientError, match="a write to a view"):
        x[0] = w[0]
    loss = (w * x).sum()
    x[0] = 5
    with pytest.raises(RuntimeError, match="backward: the gradient of multiply needs its input b"):
        loss.backward()
    loss = w.sum()
    loss.backward()
    with pytest.raises(mt.GradientError, match="already been through this result of sum"):
        loss.backward()
    with pytest.raises(mt.DTypeError, match="True or False"):
        w.requires_grad = "no"


def test_no_grad_nests_and_is_for_one_thread():
    w, seen = leaf(1.0), []

    @mt.no_grad()
    def doubled():
        """Twice w."""
        thread = threading.Thread(target=lambda: seen.append((2 * w).requires_grad))
        thread.start()
        thread.join()
        with mt.no_grad():
            pass
        return 2 * w

    assert (doubled().requires_grad, seen, doubled.__doc__) == (False, [True], "Twice w.")
    with pytest.raises(ZeroDivisionError), mt.no_grad():
        math.floor(1 / 0)
    assert (2 * w).requires_grad
    with pytest.raises(mt.DTypeError, match="cannot decorate what yields"):
        mt.no_grad()(lambda: (yield))


def test_copies_of_a_leaf_are_leaves():
    w = leaf([1.0, 2.0])
    for twin in copy.deepcopy(w), pickle.loads(pickle.dumps(w)):
        assert (twin.requires_grad, twin.is_leaf, twin.tolist()) == (True, True, [1, 2])
    assert not pickle.loads(pickle.dumps(w.detach())).requires_grad
    assert np.from_dlpack(2 * w).tolist() == (2 * w).numpy().tolist() == [2, 4]


def test_losses(device):
    x = mt.asarray([[0.0, math.log(3)], [0.0, 0.0]], dtype=mt.float64)
    assert float(mt.cross_entropy(x, [1, 0])) == pytest.approx(math.log(4 / 3 * 2) / 2)
    assert float(mt.cross_entropy(x[0], 0)) == pytest.approx(math.log(4))
    chances = mt.cross_entropy(x.T, [[0, 0.1], [1, 0.9]], [2, 1], axis=0, reduction="none")
    assert chances.tolist() == pytest.approx([math.log(4 / 3), 1.1 * math.log(2)], rel=1e-12)
    binary = mt.binary_cross_entropy_with_logits(x[0], [0, 1], pos_weight=2, reduction="sum")
    assert float(binary) == pytest.approx(math.log(2) + 2 * math.log(4 / 3))
    with pytest.raises(ValueError, match=r"cross_entropy.* label 2 is out of range"):
        mt.cross_entropy(x, [2, 0]).item()
    with pytest.raises(mt.ArgumentError, match="reduction is 'average'"):
        mt.cross_entropy(x, [0, 0], reduction="average")


def test_batch_norm_in_training(device):
    x, mean, variance = mt.asarray([[1.0], [3.0]]), mt.zeros(1), mt.ones(1)
    assert mt.batch_norm(x, mean, variance, None, None, True, 0.5, 0).tolist() == [[-1], [1]]
    assert (mean.tolist(), variance.tolist()) == ([1], [1.5])
    assert mt.batch_norm(x, None, None, training=True, eps=0, out=x).tolist() == [[-1], [1]]
    with pytest.raises(mt.ArgumentError, match="batch_norm: running_var is missing"):
        mt.batch_norm(x, mean, None, training=True)


def test_shuffled_rows(device):
    rows, generator = np.arange(24).reshape(6, 4), mt.random.Generator(3)
    x, order = mt.asarray(rows), generator.permutation(6)
    assert order.tolist() == mt.random.permutation(6, seed=3, dtype=mt.int32).tolist()
    assert (
        sorted(order.tolist()) == [*range(6)]
        and order.tolist() != generator.permutation(6).tolist()
    )
    assert x[order[:4]].tolist() == rows[order.numpy()[:4]].tolist()
    assert mt.take(x, [[-1, 0]], axis=1).tolist() == np.take(rows, [[-1, 0]], axis=1).tolist()
    assert (mt.take(x[0], []).shape, mt.take(x[1], 2).item()) == ((0,), 6)
    assert (
        x[[5, 0]].tolist()
        == rows[[5, 0]].tolist()
        == mt.asarray(rows, device="cpu")[np.array([5, 0])].tolist()
    )
    with pytest.raises(
        IndexError if device == "cpu" else mt.ShapeError, match="index 6 is out of range"
    ):
        x[order + 1].tolist()
    with pytest.raises(mt.ArgumentError, match="needs an axis"):
        mt.take(x, order)


@pytest.mark.parametrize("kind", [mt.optim.SGD, mt.optim.Adam, mt.optim.Adamax])
def test_optimizers(device, kind):
    w, unused = leaf([1.0, -1.0]), leaf([5.0])
    optimizer = kind({"w": w, "unused": unused}, weight_decay=1e-9)
    assert optimizer.lr == (2e-3 if kind is mt.optim.Adamax else 1e-3)
    optimizer.lr = 0.25
    abs(w).sum().backward()
    optimizer.step()
    optimizer.zero_grad()
    assert (w.tolist(), w.grad, unused.tolist()) == ([0.75, -0.75], None, [5])
    assert repr(optimizer).startswith(f"{kind.__name__}(2 parameters, lr=0.25, ")


def test_bad_optimizers():
    w = leaf([1.0])
    for params, error, words in [
        (w, mt.DTypeError, "a list or a dict"),
        ([np.ones(1)], mt.DTypeError, "must be a Tensor"),
        ([], mt.ArgumentError, "0 parameters"),
        ([w * 2], mt.ArgumentError, r"is a result of multiply.*detach\(\)"),
    ]:
        with pytest.raises(error, match=words):
            mt.optim.SGD(params)
    optimizer = mt.optim.Adam(iter([w]), betas=(0.5, 0.75))
    with pytest.raises(mt.ArgumentError, match="lr is -1"):
        optimizer.lr = -1
    with pytest.raises(mt.ArgumentError, match="must be a pair"):
        optimizer.betas = 0.9
    with pytest.raises(AttributeError):
        optimizer.learning_rate = 1
    with pytest.raises(mt.DTypeError, match="save_checkpoint"):
        pickle.dumps(optimizer)
    assert (optimizer.lr, optimizer.betas) == (1e-3, (0.5, 0.75))


class Run:
    """Two optimisers and two generators."""

    def __init__(self, seed):
        self.generators = [mt.random.Generator((seed, stream)) for stream in range(2)]
        self.tensors = {name: leaf(self.generators[0].normal((2, 2))) for name in ("a", "b")}
        a, b = self.tensors.values()
        self.optimizers = [mt.optim.SGD([a], 0.125 / seed, 0.5), mt.optim.Adamax([b], 0.25 / seed)]
        self.parts = self.tensors, self.optimizers, self.generators

    def train(self, steps):
        a, b = self.tensors.values()
        for _ in range(steps):
            x, y = (each.normal((2, 2)) for each in self.generators)
            ((a * x + b * y) * (a + b)).sum().backward()
            for each in self.optimizers:
                each.step()
                each.zero_grad()
        return [a.tolist(), b.tolist()]


def test_checkpoints(device, tmp_path):
    path, first, second = tmp_path / "run.safetensors", Run(1), Run(2)
    weights = first.train(2)
    mt.save_checkpoint(path, *first.parts, {"step": "2"})
    assert load_file(path)["a"].tolist() == weights[0]
    assert mt.load_checkpoint(path, *second.parts) == {"step": "2"}
    assert (second.optimizers[0].lr, second.train(3)) == (0.125, first.train(3))

    state = second.generators[0].state
    with pytest.raises(mt.ArgumentError, match="not among the named tensors"):
        mt.load_checkpoint(path, first.tensors, *second.parts[1:])
    with pytest.raises(mt.DTypeError, match="optimizer must be"):
        mt.load_checkpoint(path, second.tensors, second.generators[0])
    with pytest.raises(mt.ArgumentError, match=r"must end in \.safetensors"):
        mt.save_checkpoint(tmp_path / "run.pt", *second.parts)
    assert second.generators[0].state == state


def test_checkpoints_of_version_1_keep_resuming():
    run, path = Run(2), DATA / "checkpoint1.safetensors"
    assert mt.load_checkpoint(path, *run.parts) == {"step": "2"}
    np.testing.assert_allclose(run.train(3), Run(1).train(5), rtol=1e-6)


def test_a_training_loop_keeps_nothing():
    run = Run(1)
    gc.collect()
    gc.disable()  # so that a cycle would show
    try:
        run.train(1)
        before = mt.memory_stats()
        run.train(50)
        assert mt.memory_stats()["in_use"] == before["in_use"]
    finally:
        gc.enable()
