"""Operands of different dtypes."""

import operator
from itertools import product

import numpy as np
import pytest

import minitensor as mt

NAMES = "bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64"
# A row for each of NAMES, and a column for each from that one on.
TABLE = """
bool uint8 int32 int64 float16 bfloat16 float32 float64
     uint8 int32 int64 float16 bfloat16 float32 float64
           int32 int64 float16 bfloat16 float32 float64
                 int64 float16 bfloat16 float32 float64
                       float16 float32  float32 float64
                               bfloat16 float32 float64
                                        float32 float64
                                                float64
"""
ROWS = [line.split() for line in TABLE.strip().splitlines()]


def wanted_for(first, second):
    low, high = sorted(map(NAMES.index, (first, second)))
    return ROWS[low][high - low]


def of(values, dtype):
    return mt.asarray(values).astype(dtype)


def test_every_pair_of_dtypes(device):
    for first, second in product(NAMES, NAMES):
        a, b, wanted = of([1, 0], first), of([1, 1], second), wanted_for(first, second)
        quotient = wanted if "float" in wanted else "float32"
        assert mt.result_type(a, second) == wanted
        for got, dtype, values in (
            (a * b, wanted, [1, 0]),
            (mt.maximum(a, b), wanted, [1, 1]),
            (mt.where(a == b, b, a), wanted, [1, 0]),
            (mt.concat([a, b]), wanted, [1, 0, 1, 1]),
            (a * b[0], wanted, [1, 0]),
            (a / b, quotient, [1, 0]),
            (a < b, "bool", [False, True]),
        ):
            assert (got.dtype, got.tolist()) == (dtype, values), (first, second)


def test_everyday_mixtures(device):
    image, x = of([51, 255], "uint8"), mt.asarray([-1.0, 2.0])
    for got, wanted in (
        (image / 255.0, [0.2, 1]),
        (image / 255, [0.2, 1]),
        (510 / image, [10, 2]),
        (image / [2, 5], [25.5, 51]),
        (x * (x > 0), [0, 2]),
        ((image == 255).mean(keepdims=True), [0.5]),
        (mt.sqrt(mt.asarray([4, 9])), [2, 3]),
        (mt.asarray([2**40 + 1, -(2**40)]).mean(keepdims=True), [0.5]),
    ):
        assert got.dtype is mt.float32 and got.tolist() == pytest.approx(wanted)


def test_an_integer_is_not_rounded_to_the_float_beside_it(device):
    large, small = mt.asarray([70000, 2049]), of([2**-10, 1], "float16")
    assert (large * small).tolist() == (small * large).tolist() == [68.375, 2048]
    assert (large == of([np.inf, 2048], "float16")).tolist() == [False, False]
    assert (mt.asarray([2**24 + 1]) > mt.asarray([2.0**24])).item()


def test_writing_keeps_the_targets_dtype(device):
    x, half = mt.zeros(2), of([1, 2], "bfloat16")
    x[...] = mt.asarray([3, 4])
    x += half
    half *= mt.asarray([2, 3])
    assert (x.tolist(), half.tolist(), half.dtype) == ([4, 6], [2, 6], mt.bfloat16)
    for write in operator.iadd, lambda t, value: t.__setitem__(..., value):
        with pytest.raises(mt.DTypeError, match="float64"):
            write(x, x.astype(mt.float64))
    assert x.tolist() == [4, 6]


def test_each_gradient_has_its_own_leafs_dtype(device):
    a, b = of([[1, 2]], "float16"), of([[3], [4]], "float64")
    a.requires_grad = b.requires_grad = True
    ((a @ b).sum() + (a * b.T * (a > 1)).sum() + (a * mt.asarray([10, 20])).sum()).backward()
    assert (a.grad.dtype, a.grad.tolist()) == (mt.float16, [[13, 28]])
    assert (b.grad.dtype, b.grad.tolist()) == (mt.float64, [[1], [4]])


def test_another_librarys_array_is_promoted_too():
    got = mt.ones(1, dtype="float16") * np.array([2.0])
    assert (got.dtype, got.tolist()) == (mt.float64, [2])


def test_result_type_counts_only_a_numbers_kind():
    assert mt.result_type(mt.uint8, 300) is mt.uint8
    assert mt.result_type("bool", 1) is mt.int64
    assert mt.result_type(mt.float16, 1e9, True) is mt.float16
    assert mt.result_type(np.int32, 0.5) is mt.float32
    assert mt.result_type(np.zeros(1), mt.bfloat16) is mt.float64
    assert mt.result_type(mt.float16, mt.int64, mt.bfloat16) is mt.float32
    with pytest.raises(mt.ArgumentError, match="at least one tensor or dtype"):
        mt.result_type(1, 2.0)


def test_devices_never_mix_and_floats_have_no_bits(gpu):
    with pytest.raises(mt.ArgumentError, match="devices differ"):
        mt.ones(1, device=gpu) + mt.ones(1, dtype="int32", device="cpu")
    with pytest.raises(mt.DTypeError, match="float32, but must be an integer"):
        mt.asarray([True]) & mt.asarray([2.0])
