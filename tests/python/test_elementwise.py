"""The standard's elementwise functions against NumPy, and their gradients against differences."""

import operator

import numpy as np
import pytest
from pairs import INTEGERS, SPECIAL, assert_same

import minitensor as mt

UNARY = "sin cos tan asin acos atan sinh cosh asinh acosh atanh expm1 log1p log2 log10".split()
UNARY += "floor ceil trunc round sign square reciprocal positive".split()
BINARY = "atan2 hypot logaddexp copysign nextafter floor_divide remainder".split()
TESTS = "isnan isinf isfinite signbit logical_not".split()
VALUES = [*SPECIAL, 0.5, 1.5, 2.5, -2.5, 0.3, -0.7, 1e-7, 3.3, -7.1, 100.25, 6e4]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_reals(device, dtype):
    a = np.array(VALUES, dtype)
    x, wide = mt.asarray(a), a.astype(float)
    for name in UNARY:
        assert_same(getattr(mt, name)(x), getattr(np, name)(wide).astype(dtype), places=2)
    for name in TESTS:
        assert_same(getattr(mt, name)(x), getattr(np, name)(a))
    for name in BINARY:
        b = a if name == "nextafter" else wide
        wanted = getattr(np, name)(b[:, None], b).astype(dtype)
        if name == "floor_divide":  # where NumPy departs from the standard
            wanted = np.where(np.isinf(a[:, None]), a[:, None] / a, wanted)
        assert_same(getattr(mt, name)(x[:, None], x), wanted, places=2 * (name != "nextafter"))
        assert_same(getattr(mt, name)(x, 2.5), wanted[:, VALUES.index(2.5)], places=2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers(device, dtype):
    limits = np.iinfo(dtype)
    a = np.array(
        [n for n in (limits.min, -7, -1, 0, 1, 3, 7, 70, limits.max) if n >= limits.min], dtype
    )
    x, counts = mt.asarray(a), np.array([0, 1, 7, limits.bits, 100], dtype)
    for name in "floordiv mod and_ or_ xor lshift rshift add mul lt ge".split():
        b = counts if "shift" in name else a[a != 0]
        function = getattr(operator, name)
        assert_same(function(x[:, None], mt.asarray(b)), function(a[:, None], b))
        assert_same(function(x, int(b[-1])), function(a, b[-1]))
    for name in "bitwise_invert sign floor abs negative max min argmax".split():
        assert_same(getattr(mt, name)(x), getattr(np, name)(a))
    assert (x.tolist(), x[-1].item(), str(limits.max) in repr(x)) == (a.tolist(), limits.max, True)
    for to in "float16", "float32", "float64", *INTEGERS:
        assert_same(x.astype(to), a.astype(to))
    x[0] = limits.max
    assert x[0] == mt.full((), limits.max, dtype=dtype)
    with pytest.raises(mt.ArgumentError, match="out of range"):
        mt.full((), limits.min - 1, dtype=dtype)
    for divisor in 0, mt.asarray(a):
        with pytest.raises(mt.ArgumentError, match="divided by 0"):
            (x // divisor).tolist()


def test_uint64_rounds_once_to_bfloat16(device):
    x = mt.asarray([2**63 + 2**55 + 1, 2**63 + 2**55], dtype=mt.uint64)
    assert x.astype(mt.bfloat16).tolist() == [2.0**63 + 2**56, 2.0**63]


def test_signed_and_unsigned_integers_mix_by_the_standard():
    for first in INTEGERS:
        for second in INTEGERS:
            if (wanted := np.result_type(first, second)).kind != "f":
                assert mt.result_type(first, second) == wanted
                continue
            with pytest.raises(mt.DTypeError, match="uint64 and signed"):
                mt.result_type(first, second)


FORMULAS = {name: getattr(mt, name) for name in UNARY + BINARY if name != "nextafter"} | {
    "rsqrt": mt.rsqrt,
    "clip": lambda x: mt.clip(x, 0.25, 0.5),
    "leaky_relu": lambda x: mt.leaky_relu(x - 0.5, 0.2),
    "elu": lambda x: mt.elu(x - 0.5, 0.7),
    "softplus": lambda x: mt.softplus(x, 3.0, 2.0),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_gradients(device, name):
    points = np.array([[0.13, 0.41, 0.87], [0.31, -0.93, 0.25]])[: 1 + (name in BINARY)]
    points += name == "acosh"

    def value(at):
        return FORMULAS[name](*mt.asarray(at)).sum().item()

    x = mt.asarray(points.copy())
    x.requires_grad = True
    FORMULAS[name](*x).sum().backward()
    steps = 1e-6 * np.eye(points.size).reshape(-1, *points.shape)
    slopes = [(value(points + step) - value(points - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(x.grad.numpy().ravel(), slopes, rtol=1e-7, atol=1e-8)


def test_clip(device):
    x = mt.asarray([0.0, 1.0, 2.0, np.nan])
    x.requires_grad = True
    assert_same(y := mt.clip(x, 1.0, 1.5), np.array([1, 1, 1.5, np.nan], "float32"))
    y[:3].sum().backward()
    assert x.grad.tolist() == [0, 1, 0, 0]
    assert mt.clip(mt.asarray([3, 200], dtype=mt.uint8), -5, 100).tolist() == [3, 100]


@pytest.mark.parametrize("name", ["gelu", "silu", "relu6", "hardswish"])
def test_a_convolution_takes_any_activation(cudnn, name):
    x, w = mt.random.normal((2, 3, 6, 6), seed=1), mt.random.normal((4, 3, 3, 3), seed=2)
    wanted = getattr(mt, name)(mt.conv2d(x, w)).numpy()
    assert_same(mt.conv2d(x, w, activation=name), wanted)
    assert_same(mt.prepare_conv(w, activation=name)(x), wanted, slack=1e-5)
