"""`asarray` of everything that is not a plain array."""

import array
import ctypes
import enum
import gc
import tracemalloc
import weakref

import ml_dtypes
import numpy as np
import pytest

import minitensor as mt


class Frame:
    def __array__(self, dtype=None, copy=None):
        return np.array([1, 2], "int32")


class Colour(enum.IntEnum):
    RED = 5


TAKEN = [
    (1.5, "float32", 1.5),
    (True, "bool", True),
    (Colour.RED, "int64", 5),
    ([], "float32", []),
    ([[], []], "float32", [[], []]),
    ([1, True], "int64", [1, 1]),
    (([1, 2.5], range(2)), "float32", [[1, 2.5], [0, 1]]),
    (np.float64(0.1), "float64", 0.1),
    (np.bool_(True), "bool", True),
    ([np.float64(0.1), 2], "float64", [0.1, 2]),
    ([np.arange(2, dtype="uint8")] * 2, "uint8", [[0, 1]] * 2),
    ([np.True_, 2], "int64", [1, 2]),
    ([np.int32(1), 2.5], "float32", [1, 2.5]),
    (np.array([-2], ">i2"), "int16", [-2]),
    (b"ab", "uint8", [97, 98]),
    (bytearray(), "uint8", []),
    (array.array("d", [0.1]), "float64", [0.1]),
    ((ctypes.c_int32.__ctype_be__ * 2)(1, -2), "int32", [1, -2]),
    (np.arange(6, dtype=">f4").reshape(2, 3).T[::-1], "float32", [[2, 5], [1, 4], [0, 3]]),
    (np.array(1.5, ">f2"), "float16", 1.5),
    (np.zeros((2, 0), ">i8"), "int64", [[], []]),
    (np.array([(1, 2.5), (3, 4.5)], "u1,f8")["f1"], "float64", [2.5, 4.5]),
    (Frame(), "int32", [1, 2]),
]


@pytest.mark.parametrize(("obj", "dtype", "values"), TAKEN)
def test_what_it_takes(device, obj, dtype, values):
    t = mt.asarray(obj)
    assert (t.dtype.name, t.tolist(), t.device) == (dtype, values, device)


def test_a_dtype_converts(device):
    assert mt.asarray(np.array([-3], ">i2"), dtype=mt.int32).tolist() == [-3]
    assert mt.asarray(np.array([2**32 - 1], "uint32"), dtype="int64").tolist() == [2**32 - 1]
    assert mt.asarray(np.array([1.9]), dtype=np.int32).tolist() == [1]
    assert mt.asarray([0.1, 2**70], dtype=float).tolist() == [0.1, 2.0**70]
    assert mt.asarray([2.0, 2**62 + 1], dtype=int).tolist() == [2, 2**62 + 1]
    assert mt.asarray([0, 2, 0.5], dtype=bool).tolist() == [False, True, True]
    assert mt.asarray([mt.ones(2), mt.zeros(2)]).tolist() == [[1, 1], [0, 0]]
    # Through float64, this would round twice and go down.
    assert mt.asarray([2**60 + 2**36 + 1], dtype=mt.float32).item() == 2**60 + 2**37


def test_empty_arrays_in_a_list_keep_their_axes():
    t = mt.asarray([np.zeros((0, 3), "int32")] * 2)
    assert (t.shape, t.dtype) == ((2, 0, 3), mt.int32)


def test_a_copied_array_is_let_go_at_once():
    gc.disable()
    try:
        source = np.ones(2, ">f4")
        alive = weakref.ref(source)
        mt.asarray(source)
        del source
        assert alive() is None
    finally:
        gc.enable()


def test_copy():
    source = np.zeros(2, "float32")
    shared, insisted, copied = (mt.asarray(source, copy=copy) for copy in (None, False, True))
    source[0] = 1
    assert [t.sum().item() for t in (shared, insisted, copied)] == [1, 1, 0]


def test_a_tensor_stays_on_its_device(gpu):
    t = mt.ones(1)
    with mt.device(gpu):
        assert mt.asarray(t) is t and mt.asarray(t, device=gpu).device == gpu


def endless():
    items = []
    items.append(items)
    return items


REFUSED = [
    ([[1], [2, 3]], {}, mt.ShapeError, "ragged: depth 1 has length 1 and length 2"),
    ([1, [2]], {}, mt.ShapeError, "ragged: depth 1 has a number and length 1"),
    (endless(), {}, mt.ShapeError, "more than 8 deep"),
    ("12", {}, mt.DTypeError, "not str"),
    (None, {}, mt.DTypeError, "not NoneType"),
    ([1, None], {}, mt.DTypeError, "an element must be a number, not NoneType"),
    ([1j], {}, mt.DTypeError, "not complex"),
    ([2**63], {}, mt.ArgumentError, "9223372036854775808, which is outside"),
    ([10**400, 0.5], {}, mt.ArgumentError, "too large for float64"),
    ([-1], {"dtype": mt.uint8}, mt.ArgumentError, "outside 0 to 255"),
    ([float("nan")], {"dtype": mt.int32}, mt.ArgumentError, "nan is not a whole number"),
    ([np.float32(1), np.int32(1)], {}, mt.DTypeError, "mixes float32 and int32"),
    (np.zeros(1, "complex64"), {}, mt.DTypeError, "format 'Zf'"),
    (np.zeros(1, object), {}, mt.DTypeError, "format 'O'"),
    (np.zeros(1, "datetime64[s]"), {}, mt.DTypeError, r"datetime64\[s\] is not a number"),
    (np.timedelta64(5, "ns"), {}, mt.DTypeError, "timedelta64.* is not a number"),
    ([np.timedelta64(5, "ns")], {}, mt.DTypeError, "not a date or a duration"),
    (np.zeros(1, ml_dtypes.float8_e5m2), {}, mt.DTypeError, "DLPack"),
    (np.zeros((1,) * 9), {}, mt.ShapeError, "not 9"),
    ([1], {"copy": False}, mt.ExchangeError, "list can only be copied"),
    (np.zeros(1, ">f4"), {"copy": False}, mt.ExchangeError, "cannot be shared"),
    (np.zeros(1), {"copy": False, "dtype": mt.float32}, mt.ExchangeError, "without a copy"),
]


@pytest.mark.parametrize(
    ("obj", "options", "kind", "words"), REFUSED, ids=[row[3] for row in REFUSED]
)
def test_what_it_refuses(obj, options, kind, words):
    with pytest.raises(kind, match=words):
        mt.asarray(obj, **options)


def peak_of(make):
    tracemalloc.start()
    try:
        return make(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("source", ["int8", "int16", ">i2", "uint16", "uint32", "uint64"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32", "int64", "uint8", "bool"])
def test_other_integers_are_converted_without_python_numbers(source, dtype):
    array = (np.arange(200_000) % 100).astype(source)[::-1]
    t, peak = peak_of(lambda: mt.asarray(array, dtype=dtype))
    assert t.dtype == dtype and peak < 9 * array.size
    assert t.tolist() == array.astype("float32" if dtype == "bfloat16" else dtype).tolist()


@pytest.mark.parametrize("side", [4, 400])
def test_a_list_of_arrays_is_joined_without_python_numbers(device, side):
    images = [np.full((side, side, 3), n, "uint8").transpose(2, 0, 1) for n in range(6)]
    t, peak = peak_of(lambda: mt.asarray([images[:3], images[3:]], dtype="float32"))
    assert t.device == device and t.is_contiguous and peak < 100_000
    np.testing.assert_array_equal(t.numpy(), np.reshape(images, (2, 3, 3, side, side)))
    with pytest.raises(mt.ShapeError, match="depth 2 has length 1 and length"):
        mt.asarray([images[0], images[1][:, :1]])


@pytest.mark.parametrize(
    ("values", "dtype", "words"),
    [
        (np.array([1, 300], "int16"), "uint8", "is 300"),
        (np.array([2**63], "uint64"), "int64", f"is {2**63}"),
        ([np.array([1.0, 2.5])], "int32", "2.5 is not a whole"),
        ([np.array([2.0**31], "f")], "int32", f"is {2**31}"),
        ([np.array([-1]), [2]], "uint8", "is -1"),
    ],
)
def test_converted_arrays_refuse_what_an_integer_dtype_cannot_hold(values, dtype, words):
    with pytest.raises(mt.ArgumentError, match=words):
        mt.asarray(values, dtype=dtype)
