"""What a Tensor does as a Python object, and its errors."""

import copy
import pickle

import numpy as np
import pytest
from places import DATA, NO_DRIVER

import minitensor as mt


def test_properties(device):
    t = mt.zeros((2, 3, 4), dtype="float16")[:, ::-1].mT
    assert (t.shape, t.strides, t.ndim, t.size, t.nbytes) == ((2, 4, 3), (12, 1, -4), 3, 24, 48)
    assert (t.dtype, t.device, t.is_contiguous, t.is_read_only) == (
        mt.float16,
        device,
        False,
        False,
    )
    assert len(t) == 2 and [row.shape for row in t] == [(4, 3)] * 2
    assert {t: 1}[t] == 1 and 0 in t and 1 not in t


def test_repr():
    assert repr(mt.asarray([[1, 2.5], [3, -4]])) == (
        "Tensor([[ 1.0000,  2.5000],\n        [ 3.0000, -4.0000]], dtype=float32, device='cpu')"
    )
    assert str(mt.asarray(True)) == "Tensor(True, dtype=bool, device='cpu')"
    assert str(mt.empty((0, 3))) == "Tensor([], shape=(0, 3), dtype=float32, device='cpu')"
    assert str(mt.asarray(range(2000))).startswith(
        "Tensor([   0,    1,    2, ..., 1997, 1998, 1999], shape=(2000,)"
    )
    assert repr(mt.full((6,) * 6, 1e9)).count("1.0000e+09") == 6**6
    assert f"{mt.asarray(0.25):.1%}" == "25.0%"


def test_numbers(device):
    assert mt.asarray([2**63 - 1]).item() == 2**63 - 1
    assert (mt.asarray(2**62) + (2**62 - 1)).item() == 2**63 - 1
    assert mt.asarray(True).item() is True and not mt.asarray([[0.0]])
    assert (float(mt.asarray(2)), int(mt.asarray(-2.75)), "abc"[mt.asarray(1)]) == (2.0, -2, "b")
    assert (mt.ones(()) * 2**100).item() == 2.0**100
    assert (np.float64(3) * mt.ones(1) - np.int8(1)).tolist() == [2.0]
    assert mt.where(mt.asarray([True, False]), 1, -1).tolist() == [1, -1]
    assert (~(mt.asarray([1, 2]) > 1)).tolist() == [True, False]
    assert (-abs(+mt.asarray([-1, 2]))).tolist() == [-1, -2]
    assert mt.asarray([200, 100], dtype=mt.uint8).sum(dtype=mt.uint8).item() == 44
    assert mt.mean(mt.asarray([1, 2]), dtype=mt.float64).item() == 1.5


def test_numpy_arrays_are_operands():
    t, array = mt.ones((2, 2)), np.eye(2, dtype="float32")
    for result in t + array, mt.add(array, t), (t + array) @ array, t + array.tolist():
        assert isinstance(result, mt.Tensor) and result.tolist() == [[2, 1], [1, 2]]
    view = array[:]
    view += t
    assert array.tolist() == [[2, 1], [1, 2]] and isinstance(array + t, np.ndarray)
    assert (t == [1, 2]).tolist() == [[True, False]] * 2 and None not in t
    assert t.dtype == np.float32 and t.dtype == "float32" and t.dtype != array.astype(int).dtype
    assert np.sum(t) == 4 and np.mean(t) == 1 and isinstance(np.exp(t), np.ndarray)
    assert (t == None) is False  # noqa: E711


def test_assignment(device):
    t = mt.asarray([[1, 2, 3], [4, 5, 6]])
    t[0] = [7, 8, 9]
    t[:, 1:] += t[:, :-1]
    t[1, ::-1] = t[None, 1]
    assert t.tolist() == [[7, 15, 17], [11, 9, 4]]
    square = mt.asarray([[1.0, 1.0], [0.0, 1.0]])
    view = square[:]
    square @= square
    assert view.tolist() == [[1, 2], [0, 1]]
    assert t[2**70 :, :: -(2**70)].shape == (0, 1)


def test_copies_are_apart_and_views_are_not(device):
    t = mt.zeros(2)
    copies = [
        t.copy(),
        copy.copy(t),
        copy.deepcopy([t])[0],
        t.astype(mt.float32),
        t.to(device, copy=True),
        mt.asarray(t, copy=True),
        t.reshape(2, copy=True),
    ]
    views = [t[...], t.reshape(2, 1), t.to(device), mt.asarray(t), mt.from_dlpack(t), t.T]
    t[0] = 1
    assert [each.sum().item() for each in copies + views] == [0] * len(copies) + [1] * len(views)
    assert mt.astype(t, mt.int32, device="cpu").device == t.to_device("cpu").device == "cpu"
    assert t.to("cpu", out=mt.empty(2, device="cpu")).tolist() == [1, 0]


def test_numpy_shares_cpu_memory():
    t = mt.asarray([1.0, 2.0, 3.0])
    reversed_ = t[::-1].numpy()
    reversed_[0] = 9
    assert t.tolist() == [1, 2, 9] and not np.shares_memory(np.array(t), reversed_)
    del t
    assert reversed_.tolist() == [9, 2, 1]
    assert not mt.broadcast_to(mt.ones(1), 3).numpy().flags.writeable
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(mt.ones(1), "float64", copy=False)


def test_numpy_copies_gpu_memory(gpu):
    t = mt.ones(2, device=gpu)
    assert np.asarray(t).tolist() == t.numpy().tolist() == [1, 1]
    with pytest.raises(ValueError, match="without a copy"):
        np.asarray(t, copy=False)
    with pytest.raises(
        mt.ArgumentError, match=r"a is on gpu:0, b is on cpu; move one with Tensor\.to"
    ):
        t + np.ones(2, "float32")


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickling(protocol):
    tensor, dtype, error = pickle.loads(
        pickle.dumps([mt.ones((0, 2)), mt.bool, mt.ShapeError("x")], protocol)
    )
    assert (tensor.shape, dtype, type(error)) == ((0, 2), mt.bool, mt.ShapeError)


def test_stored_pickles_still_open(python):
    """The file has a bfloat16 tensor from a GPU, a dtype and a generator. Never make it again."""
    program = """
        import pathlib, pickle, sys, minitensor as mt
        data = pathlib.Path(sys.argv[1]).read_bytes()
        try:
            pickle.loads(data)
        except mt.UnavailableError as error:
            print('with minitensor.device("cpu")' in str(error))
        with mt.device("cpu"):
            tensor, dtype, generator = pickle.loads(data)
        print(tensor.tolist(), tensor.dtype, dtype, generator.state == mt.random.Generator(7).state)
    """
    printed = python(program, DATA / "version1.pickle", **NO_DRIVER)
    assert printed == "True\n[[1.5, -2.0]] bfloat16 bool True"


ERRORS = [
    ("x @ x", ValueError, r"matmul: inner dimensions differ: a is \[2, 3\], b is \[2, 3\]"),
    ("x @ n", TypeError, "matmul: dtypes differ: .* b is int64; convert one with astype"),
    ("n.__iadd__(x)", TypeError, "add: dtypes differ: the result is float32, out is int64"),
    ("n.__setitem__(0, 0.5)", ValueError, "0.5 is not a whole number"),
    ("n + 2**63", ValueError, "64 bits is out of range for int64"),
    ("x + 2**2000", ValueError, "too large for float64"),
    ("n.__itruediv__(2)", TypeError, "divide: dtypes differ: the result is float32, out is int64"),
    ("n ** -1", ValueError, "no negative powers"),
    ("x.astype(None)", TypeError, "must be a dtype"),
    ("n & 1.5", TypeError, "must be an integer"),
    ("mt.add(x, '1')", TypeError, "an operand must be a Tensor"),
    ("mt.add(1, 2)", TypeError, "x2 must be a Tensor"),
    ("mt.exp(x, out=np.ones((2, 3)))", TypeError, "out must be a Tensor, not ndarray"),
    ("mt.exp(x, out=x[0])", ValueError, "exp: shapes differ"),
    ("mt.matmul(x, x.T, precision='high')", ValueError, "precision is 'high'"),
    ("mt.matmul(x, x.T, accumulate=True)", ValueError, "accumulate needs an output.*pass out="),
    ("x.astype('int32', out=x)", TypeError, "the result is int32, out is float32"),
    ("x.sum(2**32)", ValueError, "an axis is 4294967296"),
    ("x.T.reshape(6, copy=False)", ValueError, "allow a copy with copy=None"),
    ("x[1, 3]", IndexError, r"index 3 is out of range for axis 1 of shape \(2, 3\)"),
    ("x[0, 0, 0]", IndexError, "3 indices are too many"),
    ("x[..., ...]", IndexError, "only one"),
    ("x[[0, 1], [0, 1, 1]]", IndexError, "do not broadcast"),
    ("x[0.0:]", IndexError, "not float"),
    ("x[::0]", ValueError, "step is 0"),
    ("n.__setitem__(..., x[0])", TypeError, "cannot assign float32 on cpu to int64 on cpu"),
    ("n.__setitem__(0, [0.5])", ValueError, "not a whole number"),
    ("bool(x)", ValueError, r"one element .* shape \(2, 3\)"),
    ("len(x[0, 0])", TypeError, "no length"),
    ("range(x[0, 0])", TypeError, "not an integer"),
    ("x.astype(mt.bfloat16).numpy()", TypeError, "NumPy has no bfloat16"),
    ("mt.Tensor([1])", TypeError, "asarray"),
    ("mt.zeros(2**64 + 3)", ValueError, "a size is 18446744073709551619"),
    ("mt.zeros((2, 1.5))", TypeError, "a size must be an integer, not float"),
    ("mt.zeros((1,) * 9)", ValueError, "0 to 8 dimensions"),
    ("mt.zeros(2**58)", MemoryError, "out of memory on cpu"),
    ("mt.zeros(1, dtype=np.complex64)", TypeError, 'unknown dtype "complex64"'),
    ("mt.full(1, '1')", TypeError, "fill_value must be a number"),
    ("mt.zeros(1, device='cpu\\0')", ValueError, "cpu"),
    ("mt.zeros(1, device=0)", TypeError, "device must be a string"),
    ("mt.zeros(1, device='gpu:63')", RuntimeError, "driver|CUDA"),
    ("mt.set_num_threads(2**32)", ValueError, "count is 4294967296"),
]


@pytest.mark.parametrize(("code", "built_in", "words"), ERRORS, ids=[row[0] for row in ERRORS])
def test_errors(code, built_in, words):
    with pytest.raises(built_in, match=words) as caught:
        eval(code, {"mt": mt, "np": np, "x": mt.ones((2, 3)), "n": mt.asarray([1, 2, 3])})
    assert isinstance(caught.value, mt.Error)
