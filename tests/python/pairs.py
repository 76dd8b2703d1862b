"""Making a tensor and a NumPy array with the same values and awkward strides, and comparing two."""

import ml_dtypes
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

import minitensor as mt

FLOATS = ["float32", "float64", "float16", "bfloat16"]
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBERS = [*FLOATS, *INTEGERS]
DTYPES = [*NUMBERS, "bool"]
SPECIAL = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 2.0]


def shapes(min_dims=0, min_side=0):
    """Many short axes, or a few that are long enough for whole vectors."""
    return st.one_of(
        hnp.array_shapes(min_dims=max(min_dims, 1), max_dims=2, min_side=1, max_side=70),
        hnp.array_shapes(min_dims=min_dims, max_dims=5, min_side=1, max_side=4),
        hnp.array_shapes(min_dims=min_dims, max_dims=3, min_side=min_side, max_side=9),
    )


def random_values(rng, shape, dtype, special):
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    if dtype not in FLOATS:
        limits = np.iinfo(dtype)
        low, high = (limits.min, limits.max) if special else (max(limits.min, -5), 5)
        return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))
    values = np.asarray(3 * rng.standard_normal(shape))
    if special:
        values = np.where(rng.random(shape) < 0.1, rng.choice(SPECIAL, shape), values)
    return values.astype(dtype)


@st.composite
def pairs(draw, shape, dtype, special=None, writable=False):
    """Both are the same view of a larger block: permuted, stepped, reversed and broadcast."""
    special = draw(st.booleans()) if special is None else special
    choices = [1, 1, 1, 2, -1, -2] + [0] * (not writable)
    steps = [draw(st.sampled_from(choices)) for _ in shape]
    order = draw(st.permutations(range(len(shape))))
    sizes = [n * abs(step) if step else 1 for n, step in zip(shape, steps, strict=True)]
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    block = random_values(rng, [sizes[axis] for axis in order], dtype, special)
    tensor = mt.asarray(
        block.astype("float32") if dtype == "bfloat16" else block.copy(), dtype=dtype
    )
    back, key = np.argsort(order).astype(int), (*(slice(None, None, s or 1) for s in steps), ...)
    array, tensor = block.transpose(back)[key], tensor.permute(back)[key]
    if writable:
        return array, tensor
    return np.broadcast_to(array, shape), mt.broadcast_to(tensor, shape)


def normal(*shape):
    return mt.random.normal(shape, seed=shape[:2], dtype=mt.float64)


def leaf(values):
    return mt.asarray(values, requires_grad=True)


def values_of(tensor):
    if tensor.dtype is mt.bfloat16:
        return np.asarray(tensor, "float32").astype("bfloat16")
    return tensor.numpy()


def last_place(dtype):
    return float(ml_dtypes.finfo(dtype).eps)


def assert_same(tensor, wanted, places=0, slack=0):
    """Within `places` units in the last place, and `slack` besides."""
    wanted, got = np.asarray(wanted), values_of(tensor)
    assert (tensor.shape, tensor.dtype.name) == (wanted.shape, wanted.dtype.name)
    if wanted.dtype.name not in FLOATS:
        np.testing.assert_array_equal(got, wanted)
        return
    tiny = float(ml_dtypes.finfo(wanted.dtype).smallest_subnormal)
    relative, got, wanted = last_place(wanted.dtype), got.astype(float), wanted.astype(float)
    with np.errstate(all="ignore"):
        is_near = abs(got - wanted) <= places * (relative * abs(wanted) + tiny) + slack
    is_right = (
        (got == wanted) | (np.isnan(got) & np.isnan(wanted)) | (is_near & np.isfinite(wanted))
    )
    assert is_right.all(), (got[~is_right], wanted[~is_right])


def assert_close(got, wanted):
    np.testing.assert_allclose(np.asarray(got), np.asarray(wanted), atol=1e-12, strict=True)
