"""Python's numbers and lists beside tensors, and the gradients of half types."""

import operator

import numpy as np
import pytest

import minitensor as mt

ARITHMETIC = operator.add, operator.sub, operator.mul, operator.truediv


@pytest.mark.parametrize("dtype", [mt.float16, mt.bfloat16])
@pytest.mark.parametrize("value", [0.99, 131072.0, 131073, 1e-9, np.float32(0.3), [0.99]])
def test_a_half_type_is_rounded_once(device, dtype, value):
    x = (mt.random.normal((3, 77), seed=1) * 50).astype(dtype)
    for t in x, x.T, x[:, ::2], x[0, :1], x[0, 0]:
        wide = t.astype(mt.float32)
        for apply in *ARITHMETIC, lambda a, b: abs(a) ** b if isinstance(a, mt.Tensor) else a**b:
            for got, wanted in (
                (apply(t, value), apply(wide, value)),
                (apply(value, t), apply(value, wide)),
            ):
                assert got.dtype is dtype
                np.testing.assert_array_equal(got.tolist(), wanted.astype(dtype).tolist())


def test_scalars_beyond_float16(device):
    x = mt.asarray([2**-6, 4096], dtype=mt.float16)
    assert (x[0] * 131072.0).item() == 2048 and (x[1] / 131072).item() == 2**-5
    x /= 131072
    assert mt.multiply(x, 2.0**20, out=x).tolist() == [2**-3, 32768]
    edges = mt.asarray([0, 0.1, 65504, np.inf], dtype=mt.float16)
    assert (edges == 0.1).tolist() == [False, True, False, False]
    assert (edges < 1e-9).tolist() == [True, False, False, False]
    assert (edges > 1e5).tolist() == [False, False, False, True]
    assert (edges >= 65505).tolist() == [False, False, False, True]


def test_floats_beside_integers_and_bools(device):
    small, mask = mt.asarray([200], dtype=mt.uint8), mt.asarray([True, False])
    for got, dtype, wanted in (
        (small * 2.0, mt.float32, [400]),
        (small * [2.0], mt.float32, [400]),
        (1.0 - small, mt.float32, [-199]),
        (small / np.float64(400), mt.float32, [0.5]),
        (mt.maximum(small, 300.0), mt.float32, [300]),
        (mt.where(mask, small, 0.5), mt.float32, [200, 0.5]),
        (mask * 1.0 + mask * 1.0, mt.float32, [2, 0]),
        (mask * 1 + mask * [1, 1], mt.int64, [2, 0]),
        (mask + 1, mt.int64, [2, 1]),
        (mask * True, mt.bool, [True, False]),
        (mask & 1, mt.int64, [1, 0]),
        (small + 1, mt.uint8, [201]),
    ):
        assert (got.dtype, got.tolist()) == (dtype, wanted)
    with pytest.raises(mt.DTypeError, match=r"uint8.*float32|float32.*uint8"):
        small *= 2.0
    assert small.tolist() == [200]


def test_comparisons_of_integers_stay_exact(device):
    n = mt.asarray([2**24, 2**24 + 1, 2**60 + 1])
    assert (n == 16777217.0).tolist() == [False, True, False]
    assert (n > 16777216.5).tolist() == [False, True, True]
    assert (n > 2.0**60).tolist() == [False, False, True]
    assert (mt.asarray([255], dtype=mt.uint8) < 300.0).item() and (n < np.inf).all()


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "int64", "uint64"])
def test_integers_compare_with_numbers_beyond_their_range(device, dtype):
    ends = [False, True] if dtype == "bool" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    x = mt.asarray(ends, dtype=dtype)
    for value in ends[0] - 1, ends[1] + 1, float(ends[1] + 1), -(10**400), np.nan:
        for compare in operator.lt, operator.le, operator.eq, operator.ne, operator.gt:
            assert compare(x, value).tolist() == [compare(end, value) for end in ends], value
    with pytest.raises(mt.ArgumentError, match=r"^300 is out of range for uint8"):
        x.astype("uint8") + 300


@pytest.mark.parametrize(
    ("dtype", "tiny"), [(mt.float16, 2.0**-10), (mt.bfloat16, 2.0**-70), (mt.float32, 2.0**-70)]
)
def test_a_slope_may_be_out_of_range(device, dtype, tiny):
    def gradient(formula, at, incoming):
        x = mt.asarray([at], dtype=dtype)
        x.requires_grad = True
        formula(x).backward([incoming])
        return x.grad.item()

    minus_one = mt.asarray(-1, dtype=dtype)
    for formula in (lambda x: x**-1), (lambda x: x**minus_one), (lambda x: 1 / x):
        assert gradient(formula, tiny, tiny) == -1 / tiny
    assert gradient(lambda x: x**-1, 1 / tiny, 1 / tiny) == -tiny
    assert gradient(lambda x: x * 131072.0, 2**-6, 2**-10) == 128
    assert gradient(lambda x: 2**-20 / x, 2**-10, 1024) == -1024
    assert gradient(lambda x: x**2, 3, 2) == 12 and gradient(lambda x: x**3, 3, 2) == 54


def test_a_broadcast_gradient_is_rounded_once(device):
    scale = mt.ones((), dtype=mt.float16)
    scale.requires_grad = True
    (mt.asarray([512, -512, 1], dtype=mt.float16) * scale).backward([256, 256, 3])
    assert scale.grad.item() == 3
