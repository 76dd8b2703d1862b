"""Every operation beside NumPy, over random shapes, strides and dtypes."""

import math
import operator
import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from pairs import DTYPES, FLOATS, NUMBERS, assert_same, last_place, pairs, shapes, values_of

import minitensor as mt

pytestmark = [
    pytest.mark.usefixtures("device"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning"),
]


def precisely(function):
    """Computes in a longer type, and rounds once."""

    def model(*xs):
        wide = (x.astype("float64").astype(np.longdouble) for x in xs)
        return np.asarray(function(*wide)).astype("float64").astype(xs[0].dtype)

    return model


# The model, the dtypes, and the stated error bound plus the model's own rounding.
UNARY = {
    "negative": (np.negative, NUMBERS, 0),
    "abs": (np.abs, DTYPES, 0),
    "relu": (lambda x: np.maximum(x, np.zeros_like(x)), DTYPES, 0),
    "sqrt": (np.sqrt, FLOATS, 0),
    "exp": (precisely(np.exp), FLOATS, 2),
    "log": (precisely(np.log), FLOATS, 2),
    "tanh": (precisely(np.tanh), FLOATS, 3.5),
    "sigmoid": (precisely(lambda x: 1 / (1 + np.exp(-x))), FLOATS, 3.5),
}
BINARY = {
    "subtract": (np.subtract, NUMBERS, 0),
    "divide": (np.divide, FLOATS, 0),
    "pow": (precisely(np.power), FLOATS, 1.5),
}
EXACT = "add multiply maximum minimum equal not_equal less less_equal greater greater_equal".split()
BINARY |= {name: (getattr(np, name), DTYPES, 0) for name in EXACT}


def check_call(data, function, arguments, wanted, **tolerance):
    """Both for a new result, and into an awkward `out`."""
    assert_same(function(*arguments), wanted, **tolerance)
    _, out = data.draw(pairs(np.shape(wanted), np.asarray(wanted).dtype.name, writable=True))
    assert function(*arguments, out=out) is out
    assert_same(out, wanted, **tolerance)


def broadcastable(data, count):
    whole = data.draw(shapes())
    parts = []
    for _ in range(count):
        kept = whole[data.draw(st.integers(0, len(whole))) :]
        parts.append(tuple(data.draw(st.sampled_from([n, n, n, 1])) for n in kept))
    return parts


@pytest.mark.parametrize("name", UNARY)
@given(data=st.data())
def test_unary(name, data):
    model, dtypes, places = UNARY[name]
    array, tensor = data.draw(pairs(data.draw(shapes()), data.draw(st.sampled_from(dtypes))))
    check_call(data, getattr(mt, name), [tensor], model(array), places=places)


@pytest.mark.parametrize("name", BINARY)
@given(data=st.data())
def test_binary(name, data):
    model, dtypes, places = BINARY[name]
    dtype = data.draw(st.sampled_from(dtypes))
    arrays, tensors = zip(
        *(data.draw(pairs(s, dtype)) for s in broadcastable(data, 2)), strict=True
    )
    check_call(data, getattr(mt, name), tensors, model(*arrays), places=places)


@given(data=st.data(), dtype=st.sampled_from(["int32", "int64", "uint8"]))
def test_integer_pow(data, dtype):
    (a, x), (b, y) = (data.draw(pairs(shape, dtype)) for shape in broadcastable(data, 2))
    check_call(data, mt.pow, [x, mt.relu(y)], np.power(a, np.maximum(b, 0)))


@given(data=st.data(), dtype=st.sampled_from(DTYPES))
def test_where(data, dtype):
    drawn = map(data.draw, map(pairs, broadcastable(data, 3), ["bool", dtype, dtype]))
    arrays, tensors = zip(*drawn, strict=True)
    check_call(data, mt.where, tensors, np.where(*arrays))


OPERATORS = "add sub mul truediv pow lt le gt ge eq ne and_ or_ xor".split()


@pytest.mark.parametrize("name", OPERATORS)
@given(data=st.data())
def test_operators_with_tensors_and_scalars(name, data):
    is_logical = name in OPERATORS[-3:]
    dtypes = ["float32", "float64"] + ["int32", "uint8"] * (name not in ("truediv", "pow"))
    dtype = "bool" if is_logical else data.draw(st.sampled_from(dtypes))
    shape = data.draw(shapes())
    array, tensor = data.draw(pairs(shape, dtype, writable=True))
    scalar = data.draw(st.booleans() if is_logical else st.sampled_from([0, 1, 3]))
    other, others = data.draw(st.just((scalar, scalar)) | pairs(shape[-1:], dtype))
    apply, places = getattr(operator, name), 2 * (name == "pow")
    assert_same(apply(tensor, others), apply(array, other), places)
    assert_same(apply(others, tensor), apply(other, array), places)
    if in_place := getattr(operator, "i" + name.rstrip("_"), None):
        assert in_place(tensor, others) is tensor
        assert_same(tensor, in_place(array, other), places)


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min", "argmax"])
@given(data=st.data(), keepdims=st.booleans())
def test_reductions(name, data, keepdims):
    dtype = data.draw(st.sampled_from(FLOATS if name == "mean" else DTYPES))
    shape = data.draw(shapes())
    array, tensor = data.draw(pairs(shape, dtype))
    one = st.integers(-len(shape), len(shape) - 1) if shape else st.none()
    several = st.none() if name == "argmax" else hnp.valid_tuple_axes(len(shape))
    axis = data.draw(st.none() | one | several)

    def ours(x, out=None):
        return getattr(mt, name)(x, axis=axis, keepdims=keepdims, out=out)

    def model(x):
        return np.asarray(getattr(np, name)(x, axis=axis, keepdims=keepdims))

    widened = "uint64" if dtype in ("uint16", "uint32", "uint64") else "int64"
    try:
        wanted = model(array.astype("float64" if dtype in FLOATS else widened))
    except ValueError:
        with pytest.raises(mt.ShapeError, match="is empty"):
            ours(tensor)
        return
    slack = 0
    if name in ("max", "min") or (name != "argmax" and dtype in FLOATS):
        wanted = wanted.astype(dtype)
    if name in ("sum", "mean") and dtype in FLOATS:
        slack = 16 * last_place("float64" if dtype == "float64" else "float32")
        slack *= model(abs(array.astype("float64")))
    check_call(data, ours, [tensor], wanted, places=name in ("sum", "mean"), slack=slack)
    assert_same(getattr(tensor, name)(axis, keepdims=keepdims), values_of(ours(tensor)))


@given(data=st.data(), shape=shapes(), dtype=st.sampled_from(DTYPES))
def test_all_and_any(data, shape, dtype):
    array, tensor = data.draw(pairs(shape, dtype))
    axis = data.draw(st.none() | hnp.valid_tuple_axes(len(shape)))
    check_call(data, tensor.all, [axis], (array != 0).all(axis))
    check_call(data, tensor.any, [axis], (array != 0).any(axis))


@given(data=st.data(), shape=shapes(min_dims=1), dtype=st.sampled_from(FLOATS))
def test_softmax(data, shape, dtype):
    array, tensor = data.draw(pairs(shape, dtype))
    axis = data.draw(st.integers(-len(shape), len(shape) - 1))

    def model(x):
        e = np.exp(x - x.max(axis, keepdims=True, initial=-np.inf))
        return e / e.sum(axis, keepdims=True)

    # Subtracting the maximum rounds, and the exponential multiplies that by the difference.
    places = 1 if tensor.dtype.itemsize == 2 else 24
    check_call(data, mt.softmax, [tensor, axis], precisely(model)(array), places=places)


@given(data=st.data(), dtype=st.sampled_from(FLOATS))
def test_matmul(data, dtype):
    signature = hnp.mutually_broadcastable_shapes(
        signature=np.matmul.signature, min_side=0, max_side=9, max_dims=2
    )
    (a, x), (b, y) = (data.draw(pairs(s, dtype, False)) for s in data.draw(signature).input_shapes)
    a, b = a.astype("float64"), b.astype("float64")
    slack = 9 * last_place("float64" if dtype == "float64" else "float32") * (abs(a) @ abs(b))
    wanted = np.asarray(a @ b)
    check_call(data, mt.matmul, [x, y], wanted.astype(dtype), places=1, slack=slack)
    out = x @ y
    mt.matmul(x, y, out=out, alpha=-3, accumulate=True, precision="Strict")
    assert_same(out, (-2 * wanted).astype(dtype), places=2, slack=4 * slack)


@given(data=st.data(), shape=shapes(), source=st.sampled_from(DTYPES), to=st.sampled_from(DTYPES))
def test_astype(data, shape, source, to):
    saturates = source in FLOATS and "int" in to
    array, tensor = data.draw(
        pairs(shape, source, None if source in FLOATS else to not in FLOATS[2:])
    )
    if saturates:  # NumPy leaves these undefined
        limits = np.iinfo(to)
        items = [
            0 if x != x else int(min(max(x, limits.min), limits.max))
            for x in array.astype(float).ravel().tolist()
        ]
        wanted = np.array(items, to).reshape(shape)
    else:
        wanted = (array.astype("float32") if source in FLOATS[2:] else array).astype(to)
    check_call(data, mt.astype, [tensor, to], wanted)


@given(data=st.data(), shape=shapes(), dtype=st.sampled_from(DTYPES))
def test_indexing_and_assignment(data, shape, dtype):
    array, tensor = data.draw(pairs(shape, dtype, writable=True))
    key = data.draw(hnp.basic_indices(shape, allow_newaxis=True, max_dims=min(len(shape) + 2, 8)))
    assert_same(tensor[key], array[key])
    part = np.shape(array[key])
    value, values = data.draw(
        st.just((1, 1)) | pairs(part[data.draw(st.integers(0, len(part))) :], dtype)
    )
    array[key], tensor[key] = value, values
    assert_same(tensor, array)


@given(data=st.data(), shape=shapes(), dtype=st.sampled_from(DTYPES))
def test_views_and_copies(data, shape, dtype):
    array, tensor = data.draw(pairs(shape, dtype))
    order = data.draw(st.permutations(range(len(shape))))
    new_shape = [shape[axis] for axis in order]
    assert_same(mt.permute_dims(tensor, order), array.transpose(order))
    assert_same(tensor.T, array.T)
    assert_same(tensor.reshape(new_shape), array.reshape(new_shape))
    assert_same(mt.reshape(tensor, -1), array.reshape(-1))
    assert_same(mt.broadcast_to(tensor, (2, *shape)), np.broadcast_to(array, (2, *shape)))
    assert_same(tensor.copy(), array)
    assert_same(tensor.to("cpu", copy=True), array)
    assert_same(pickle.loads(pickle.dumps(tensor)), array)
    assert_same(mt.full_like(tensor, 1), np.ones_like(array))
    if len(shape) > 1:
        assert_same(tensor.mT, array.mT)


@given(data=st.data(), shape=shapes(), dtype=st.sampled_from(DTYPES))
def test_lists_and_dlpack(data, shape, dtype):
    array, tensor = data.draw(pairs(shape, dtype))
    listed = (array.astype("float32") if dtype == "bfloat16" else array).tolist()
    assert repr(tensor.tolist()) == repr(listed)
    if math.prod(shape):
        assert_same(mt.asarray(listed, dtype=dtype), array)
    assume(dtype != "bfloat16")
    assert_same(mt.from_dlpack(array), array)
    assert_same(tensor, np.from_dlpack(tensor, device="cpu"))
