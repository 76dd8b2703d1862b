"""The array functions against NumPy: one expression, evaluated in both namespaces."""

import numpy as np
import pytest
from einops import array_api as einops
from pairs import DTYPES, assert_same, random_values

import minitensor as mt

STANDARD = """
arange asarray empty empty_like eye from_dlpack full full_like linspace meshgrid ones ones_like tril
triu zeros zeros_like astype can_cast finfo iinfo isdtype result_type abs acos acosh add asin asinh
atan atan2 atanh bitwise_and bitwise_left_shift bitwise_invert bitwise_or bitwise_right_shift
bitwise_xor ceil clip conj copysign cos cosh divide equal exp expm1 floor floor_divide greater
greater_equal hypot imag isfinite isinf isnan less less_equal log log1p log2 log10 logaddexp
logical_and logical_not logical_or logical_xor maximum minimum multiply negative nextafter not_equal
positive pow real reciprocal remainder round sign signbit sin sinh square sqrt subtract tan tanh
trunc
take take_along_axis matmul matrix_transpose tensordot vecdot broadcast_arrays broadcast_shapes
broadcast_to concat expand_dims flip moveaxis permute_dims repeat reshape roll squeeze stack tile
unstack argmax argmin count_nonzero nonzero searchsorted where isin unique_all unique_counts
unique_inverse unique_values argsort sort cumulative_prod cumulative_sum max mean min prod std
sum var
all any diff
""".split()

# x is float64 [2, 3, 4], n is int64 [3, 4] with repeats, and v is a sorted vector.
EXPRESSIONS = """
xp.arange(5); xp.arange(7, -3, -3); xp.arange(0, 1, 0.3, dtype=xp.float64); xp.arange(3, 3)
xp.arange(2**62, 2**62 + 3); xp.arange(2**64 - 3, 2**64 - 1, dtype=xp.uint64); xp.arange(5000)
xp.linspace(-1, 2, 7, dtype=xp.float64); xp.linspace(0, 1, 4, endpoint=False, dtype=xp.float64)
xp.linspace(3, 4, 1, dtype=xp.float64); xp.eye(3, 4, k=1, dtype=xp.int8); xp.eye(0, dtype=xp.bool)
xp.tril(x); xp.triu(x, k=-1); xp.tril(n > 0, k=99); xp.meshgrid(v, n[0], x[0, :, 0])
xp.meshgrid(v, v[:2], indexing="ij"); xp.expand_dims(x, axis=(0, -1)); xp.squeeze(x[:1, :, :1], 0)
x[:1].squeeze(); x.flatten(); x.swapaxes(0, -1); xp.flip(x); xp.flip(x, axis=(0, 2))
xp.moveaxis(x, (0, 1), (2, 0)); xp.broadcast_arrays(x[:, :1], n); xp.unstack(x, axis=1)
xp.split(x, 2, axis=-1); xp.split(x, [1, 1, 9], axis=1); xp.stack([x, -x], axis=-2)
xp.roll(x, 5); xp.roll(x, (1, -2), axis=(0, 2)); xp.roll(x[:0], 1, axis=0); xp.tile(x, (2, 1, 1, 3))
xp.tile(v, 0); xp.repeat(x, 2); xp.repeat(x, 3, axis=1); xp.repeat(x, xp.asarray([2, 0, 1]), axis=1)
xp.diff(x, n=2); xp.diff(n > 0, axis=0); xp.diff(v, prepend=v[:1], append=v); xp.imag(x)
xp.take_along_axis(x, n[None] % 3, axis=1)
xp.take_along_axis(x[:, :1], n[None, :, :2] % 2 - 2, axis=-1)
xp.sort(x, axis=0); xp.sort(n); xp.argsort(n, axis=0, stable=True)
xp.nonzero(x > 0); xp.nonzero(n * 0)
xp.searchsorted(v, x); xp.searchsorted(v, v, side="right"); xp.searchsorted(v[:0], 1.0)
xp.searchsorted(n[0], n, sorter=xp.argsort(n[0])); xp.isin(n, n[0]); xp.isin(n, v[:0], invert=True)
xp.sort(xp.unique_values(n)); xp.unique_all(n); xp.unique_counts(n[:0]); xp.unique_inverse(n > 0)
xp.argmin(x, axis=1); n.argmin(); xp.argmin(n > 0, keepdims=True); xp.count_nonzero(n, axis=0)
xp.var(x); xp.var(x, axis=(0, 2), correction=1, keepdims=True); xp.std(x + 1e3, axis=-1)
xp.prod(x, axis=(0, 2)); n.prod(0, keepdims=True); xp.prod(x[:, :0], axis=1); xp.prod(x[0, 0, 0])
xp.cumulative_sum(x, axis=0); xp.cumulative_sum(n > 0, axis=1, include_initial=True)
xp.cumulative_prod(x, axis=-1, include_initial=True); xp.cumulative_sum(n[0], dtype=xp.int8)
xp.tensordot(x, x[0]); xp.tensordot(x, x, axes=([2, 0], [2, 0])); xp.tensordot(v, n, axes=0)
xp.vecdot(x, x[0]); xp.vecdot(n, n[:, :1], axis=-2); n @ n.T; n[0] @ n.T; n @ n[0]; n[0] @ n[1]
n[None, None] @ xp.stack([n.T, n.T]); (n > 0) @ (n.T < 0)
xp.einsum("bij,bkj->bik", x, x); xp.einsum("...j,kj", x, x[0]); xp.einsum("ii", n[:, :3])
xp.einsum("bii->ib", x[..., :3]); xp.einsum("ij,jk,kl,l->i", x[0], x[1].T, x[0], x[0, 0])
xp.einsum("bij->", x); xp.einsum("i, j", v, v); xp.einsum("...,...->...", x[:, :1], x[0])
xp.einsum("ij,ij->j", n, n[:1]); xp.einsum("Ba,ac", x[0], x[0].T); xp.einsum(",i->i", v[0], v)
x[x > 0]; x[:, n > 0]; x[x[..., 0] > 0]; x[True]; x[:, False]; x[[]]; x[[True, False]]
x[[1, 0], [2, -1]]; x[:, n % 3, [0]]; x[[1], :, n % 4]; x[0, :, [1, 1]]; x[..., [3, 0]]
x[None, [1], ..., None, ::-1]; x[[0, 1], 1, [2, 3]]; x[:, [0], ..., [1]]
x[[1], n > 0]; x[1:, n[:, 0] > 0, 2]
x.T[[0, 3], [1, 2]]
"""
CASES = [each.strip() for line in EXPRESSIONS.strip().splitlines() for each in line.split("; ")]
RNG = np.random.default_rng(1)
OPERANDS = {
    "x": RNG.standard_normal((2, 3, 4)),
    "n": RNG.integers(-2, 3, (3, 4)),
    "v": np.array([-1, 0, 0, 0.5, 2]),
}


def evaluate(expression, xp, **changed):
    operands = {name: xp.asarray(array.copy()) for name, array in OPERANDS.items()}
    result = eval(expression, {"xp": xp} | operands | changed)
    return result if isinstance(result, list | tuple) else [result]


def test_values(device):
    for expression in CASES:
        print(expression)
        for got, wanted in zip(evaluate(expression, mt), evaluate(expression, np), strict=True):
            assert got.device == device
            assert_same(got, wanted, slack=1e-12)


def test_gradients(device):
    x, direction, checked = OPERANDS["x"], RNG.standard_normal((2, 3, 4)), 0
    for expression in CASES:
        leaf = mt.asarray(x, requires_grad=True)
        parts = evaluate(expression, mt, x=leaf)
        weights = [np.asarray(RNG.standard_normal(part.shape)) for part in parts]
        loss = sum(
            (part * mt.asarray(weight)).sum() for part, weight in zip(parts, weights, strict=True)
        )
        after, before = (
            sum(
                (part * weight).sum()
                for part, weight in zip(
                    evaluate(expression, np, x=x + step * direction), weights, strict=True
                )
            )
            for step in (1e-5, -1e-5)
        )
        if loss.requires_grad:
            loss.backward()
        slope = (leaf.grad.numpy() * direction).sum() if loss.requires_grad else 0
        assert slope == pytest.approx((after - before) / 2e-5, rel=1e-6, abs=1e-6), expression
        checked += loss.requires_grad
    assert checked > 55


def test_writing_through_every_index(device):
    for key in (
        each[1:] for each in CASES if each.startswith(("x[", "x.T[")) and each.endswith("]")
    ):
        arrays = {}
        for xp in np, mt:
            for value in "7.0", f"-x{key}", f"x{key}[..., :1] * 3":
                names = {"xp": xp} | {name: xp.asarray(a.copy()) for name, a in OPERANDS.items()}
                exec(f"x{key} = {value}", names)
                arrays.setdefault(value, []).append(names["x"])
        for wanted, got in arrays.values():
            assert_same(got, wanted)


def test_gradients_through_writes(device):
    x, values = mt.ones(4, requires_grad=True), mt.ones(3, requires_grad=True)
    y = x * 2
    y[[1, 1, 2]] = values
    y[mt.asarray([False, False, False, True])] = 0
    (y * [1, 2, 3, 4]).sum().backward()
    assert (x.grad.tolist(), values.grad.tolist()) == ([2, 0, 0, 0], [0, 2, 3])
    with pytest.raises(mt.GradientError, match="leaf"):
        x[[0]] = 5
    with mt.no_grad():
        x[[0]] = 5
    assert x.tolist() == [5, 1, 1, 1]


def test_gradients_of_products_at_zeros(device):
    x = mt.asarray([[2.0, 0, 3, 0], [2, 0, 3, 5]], requires_grad=True)
    (mt.cumulative_prod(x, 1).sum() + x.prod(1).sum() + x[:, 1].std()).backward()
    assert x.grad.tolist() == [[1, 8, 0, 0], [1, 68, 0, 0]]


@pytest.mark.parametrize("dtype", DTYPES)
def test_sorts_scans_and_scatters_in_every_dtype(device, dtype):
    array = random_values(RNG, (2, 1100), dtype, special=True)
    wide = array.astype("float64") if "float" in dtype else array
    x, order = mt.asarray(wide).astype(dtype), np.argsort(wide, kind="stable")
    assert_same(mt.argsort(x), order)
    downward = 1099 - np.argsort(wide[:, ::-1], kind="stable")[:, ::-1]
    assert_same(mt.argsort(x.T, 0, descending=True), downward.T)
    for k in 0, 5, 600:
        top = mt.topk(x, k)
        assert_same(top.indices, downward[:, :k])
        assert_same(top.values, np.take_along_axis(array, downward[:, :k], 1))
        assert_same(mt.topk(x, k, largest=False)[1], order[:, :k])
    assert_same(
        mt.searchsorted(mt.sort(x), x[:, :9])[1], np.searchsorted(np.sort(wide[1]), wide[1, :9])
    )
    if "int" in dtype:
        assert_same(mt.cumulative_sum(x, 1).astype("int64"), np.cumsum(array.astype("int64"), 1))
    index, ones = RNG.integers(0, 3, (2, 40)), mt.ones((2, 40), dtype=dtype)
    counts = np.array([np.bincount(row, minlength=3) for row in index])
    assert_same(
        mt.scatter_add(mt.zeros((2, 3), dtype=dtype), 1, mt.asarray(index), ones),
        counts.astype(dtype),
    )
    written = array[:, :3].copy()
    np.put_along_axis(written, index, array[:, :40], 1)
    assert_same(mt.scatter(x[:, :3], 1, mt.asarray(index), x), written)


def test_what_has_hurt_users_elsewhere(device):
    special = mt.asarray([mt.nan, mt.inf, -mt.nan, 0.0, -0.0, -mt.inf])
    assert mt.argsort(special).tolist() == [5, 3, 4, 1, 0, 2]
    assert mt.cumulative_sum(mt.ones(4096, dtype=mt.float16))[-1] == 4096
    assert mt.scatter_add(
        mt.zeros(2, dtype="float16"), 0, mt.zeros(4096, dtype="int32"), 1
    ).tolist() == [4096, 0]
    assert mt.var(mt.asarray([1e6, 1e6 + 0.0625, 1e6 + 0.0625])).item() == pytest.approx(
        0.0625**2 * 2 / 9
    )
    assert mt.std(mt.asarray([300, -300], dtype=mt.float16)).item() == 300


@pytest.mark.parametrize(
    ("expression", "kind", "words"),
    [
        ("x[[0], [3]]", "range", "index 3 is out of range for axis 1"),
        ("x.__setitem__(([0], [-4]), 1)", "range", "index -4 is out of range for axis 1"),
        ("xp.scatter_add(x, 0, n[None] * 0 + 2, 1, out=x)", "range", "index 2 is out of range"),
        ("xp.embedding([-1], x[0])", "range", "index -1 is out of range"),
        ("x[n > 0]", mt.IndexingError, "mask of shape .3, 4. does not fit"),
        ("x[[0, 1], [0, 1, 2]]", mt.IndexingError, "do not broadcast"),
        ("x[[0], 0, 0, 0]", mt.IndexingError, "too many"),
        ("x[[0.5]]", mt.IndexingError, "must be integers"),
        ("x.__setitem__([0], v)", mt.ShapeError, r"values are \[5\]"),
        ("xp.topk(v, 6)", mt.ShapeError, "k is 6"),
        ("xp.split(v, 2)", mt.ShapeError, "2 equal parts"),
        ("xp.stack([x, n])", mt.ShapeError, "shapes differ"),
        ("xp.squeeze(x, 0)", mt.ShapeError, "does not have size 1"),
        ("xp.flip(x, 3)", mt.ShapeError, "axis 3 is out of range"),
        ("xp.cumulative_sum(x)", mt.ArgumentError, "needs an axis"),
        ("xp.repeat(v, [1, 1, 1, 1, -1])", mt.ArgumentError, "not negative"),
        ("xp.arange(300, dtype='uint8')", mt.ArgumentError, "is 299"),
        ("xp.arange(0, 1, 0)", mt.ArgumentError, "step is 0"),
        ("xp.einsum('ij,jk', n, n)", mt.ShapeError, "j has sizes 4 and 3"),
        ("xp.einsum('ij->ik', n)", mt.ArgumentError, "operand's label"),
        ("xp.einsum('i', n)", mt.ShapeError, "does not fit"),
    ],
)
def test_refusals_change_nothing(device, expression, kind, words):
    x = mt.asarray(OPERANDS["x"].copy())
    with pytest.raises((mt.ShapeError, mt.IndexingError) if kind == "range" else kind, match=words):
        evaluate(expression, mt, x=x)
        mt.synchronize()
    assert_same(x, OPERANDS["x"])


def test_the_namespace():
    xp = mt.ones(1).__array_namespace__(api_version="2024.12")
    assert (
        xp is mt
        and len({*STANDARD}) == 135
        and all(callable(getattr(xp, name)) for name in STANDARD)
    )
    info = xp.__array_namespace_info__()
    assert info.capabilities()["boolean indexing"] and info.default_device() in info.devices()
    assert [*info.dtypes(kind=("bool", "real floating"))] == ["float32", "float64", "bool"]
    assert info.default_dtypes()["indexing"] is mt.int64 and (xp.newaxis, xp.pi) == (None, np.pi)
    for name, dtype in info.dtypes().items():
        for kind in (
            "bool",
            "integral",
            "signed integer",
            "unsigned integer",
            "real floating",
            "numeric",
        ):
            assert xp.isdtype(dtype, kind) == np.isdtype(np.dtype(name), kind)
        if name != "bool":
            function = "finfo" if "float" in name else "iinfo"
            for field, value in vars(getattr(xp, function)(mt.ones(1, dtype=dtype))).items():
                assert value == getattr(getattr(np, function)(name), field)
    assert [xp.can_cast("uint8", to) for to in ("int16", "int8", "float32")] == [True, False, False]


def test_einops(device):
    for function, arguments, sizes in (
        (einops.rearrange, ["b c (h w) -> b (c h) w"], {"h": 2}),
        (einops.reduce, ["b c h -> c", "prod"], {}),
        (einops.repeat, ["b c h -> b (c r) h s"], {"r": 2, "s": 3}),
    ):
        got, wanted = (function(xp.asarray(OPERANDS["x"]), *arguments, **sizes) for xp in (mt, np))
        assert_same(got, wanted, slack=1e-12)
    x = mt.asarray(OPERANDS["x"])
    packed, shapes = einops.pack([x, x[:, 0]], "b * h")
    assert_same(einops.unpack(packed, shapes, "b * h")[1], OPERANDS["x"][:, 0])
