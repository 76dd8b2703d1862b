"""Each way of losing a gradient through NumPy, lists or shared memory is right or is refused."""

import contextlib
import copy
import ctypes
import gc
import signal

import numpy as np
import pytest
from pairs import leaf

import minitensor as mt


@pytest.mark.parametrize(
    "code",
    [
        "w * np.exp(w)",
        "np.mean([w[0], w[1]])",
        "np.array([w[0], w[1]], float)",
        "np.concatenate([w, w])",
        "np.asarray(w)",
        "np.multiply(np.ones(2, 'f'), w)",
        "mt.matmul(w, w, alpha=w[0])",
        "mt.random.normal(2, mean=w[0])",
    ],
)
def test_implicit_conversions_are_refused(device, code):
    names = {"np": np, "mt": mt, "w": leaf([1.0, 2.0])}
    with pytest.raises(mt.GradientError, match=r"numpy\(\)|float\("):
        eval(code, names)
    with mt.no_grad(), contextlib.suppress(mt.ArgumentError):  # devices may differ
        eval(code, names)


def test_explicit_reads_work(device):
    w = leaf([1.0, 2.0])
    y = w * w
    assert w.numpy().tolist() == w.tolist() == [1, 2] and float(y[1]) == 4 and "2.0" in repr(w)
    y.sum().backward()
    assert w.grad.tolist() == [2, 4]


def test_lists_of_tensors_keep_gradients(device):
    w = leaf([1.0, 2.0])
    y = mt.zeros(2)
    parts = (
        mt.asarray([w[0] * 3, w[1] * 3]),
        mt.asarray([[w[1], 5], np.ones(2, "f"), w], dtype=mt.float64).astype(mt.float32),
        mt.ones(2) * [w[0], 7],
    )
    assert parts[1].tolist() == [[2, 5], [1, 1], [1, 2]]
    sum(part.sum() for part in parts).backward()
    assert w.grad.tolist() == [5, 5]
    with pytest.raises(mt.GradientError, match="concat"):
        y[...] = [w[0] * 2, w[1] * 2]


def refused_by_sharing():
    return pytest.raises(mt.GradientError, match="through an array or an address that shares it")


@pytest.mark.parametrize("is_early", [False, True])
@pytest.mark.parametrize(
    "share",
    [
        mt.Tensor.numpy,
        lambda t: np.asarray(t.detach()),
        lambda t: np.from_dlpack(t[1:]),
        lambda t: np.ctypeslib.as_array((ctypes.c_float * 2).from_address(t.data_ptr())),
    ],
)
def test_a_write_through_an_export_is_seen(share, is_early):
    w = leaf([1.0, 2.0])
    array = share(w) if is_early else None
    y = (w * w).sum()
    array = array if is_early else share(w)
    array[-1] = 100
    with refused_by_sharing():
        y.backward()
    assert w.grad is None
    array[-1] = 2
    y.backward()
    assert w.grad.tolist() == [2, 4]


@pytest.mark.parametrize("write", ["b[:] = 0", "b[:] = b[::-1].copy()", "b *= -1", "b[-1] += 1"])
def test_a_write_to_a_borrowed_array_is_seen(write):
    whole = np.arange(200_001, dtype="f")
    for b in whole, whole[::-2], whole[:-1].reshape(400, 500).T:
        w = leaf(mt.ones(b.shape))
        y = (w * b).sum()
        exec(write, {"b": b})
        with refused_by_sharing():
            y.backward()
        whole[:] = np.arange(whole.size)


def test_other_parts_of_a_borrowed_array_may_change():
    whole, w = np.ones(4, "f"), leaf([1.0, 2.0])
    y = (w * whole[::2]).sum()
    whole[1::2] = 9
    y.backward()
    assert w.grad.tolist() == [1, 1]


def test_deep_copies(device):
    w = leaf([1.0, 2.0])
    (w * w).sum().backward()
    twin = copy.deepcopy({"w": w})["w"]
    twin.sum().backward()
    assert twin.is_leaf and (twin.grad.tolist(), w.grad.tolist()) == ([3, 5], [2, 4])
    copy.deepcopy(w * 2).sum().backward()
    assert w.grad.tolist() == [4, 6]


def in_no_grad(array, w):
    with mt.no_grad():
        return w * w


def in_precision(array, w):
    with mt.precision("bfloat16"):
        return w * w


@pytest.mark.parametrize("step", [lambda array, w: array * w, in_no_grad, in_precision])
@pytest.mark.linux
def test_interrupts_are_not_swallowed_and_leave_settings_as_they_were(step, request):
    gc.disable()  # Hypothesis has a callback there, which would swallow an interrupt
    request.addfinalizer(gc.enable)
    array, w = np.ones(2, "f"), leaf([1.0, 2.0])
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for turn in range(1000):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 5e-5 + 1e-7 * turn)
                for _ in range(100_000):
                    step(array, w)
            assert (w * w).requires_grad and mt._library.c.mt_get_precision() == 0
    finally:
        signal.signal(signal.SIGALRM, before)


def test_no_grad_nests_and_suits_an_exit_stack():
    w, off = leaf([1.0]), mt.no_grad()
    with off:
        with off, contextlib.ExitStack() as stack:
            stack.enter_context(mt.no_grad())
        assert not (w * w).requires_grad
    with pytest.raises(KeyError), off:
        raise KeyError
    assert (w * w).requires_grad
