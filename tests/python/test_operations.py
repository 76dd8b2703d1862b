"""Holds the tables of docs/operations.md against the library."""

import inspect
import os
import re

import pytest
from places import ROOT

import minitensor as mt
from minitensor import _calls, _devices
from minitensor._library import c

PAGE = (ROOT / "docs/operations.md").read_text("utf-8")
FLOATS = {"float32", "float64", "float16", "bfloat16"}
INTEGERS = {f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)}
DTYPES = {"floats": FLOATS, "integers": INTEGERS, "all": FLOATS | INTEGERS | {"bool"}}
# The other functions that take tensors. They read, lend or store them.
NOT_OPERATIONS = re.compile(
    r"mt_(tensor_\w+|retain|release|wrap|to_host|item|to_dlpack|file_read\w*|save_\w+|format|print"
    r"|set_(requires_)?gradient|backward|scalar|to_device_async|scope_end|graph_\w+"
    r"|quantized_\w+|\w+_quantize|embedding_prepared)"
)


def quoted(text):
    return re.findall(r"`(.+?)`", text)


def read_rows():
    rows = []
    usual = {"Result": "same", "Gradient": "no", "A GPU needs": None}
    for table in re.findall(r"^\| C \|.*\n(?:\|.*\n)+", PAGE, re.M):
        heads, _, *lines = (re.findall(r"\| *(.*?) *(?=\|)", line) for line in table.splitlines())
        rows += [usual | dict(zip(heads, cells, strict=True)) for cells in lines]
    return rows


def declared():
    """The header's functions, and their arguments."""
    header = (ROOT / "include/minitensor.h").read_text("utf-8")
    return dict(re.findall(r"^\w[\w ]* \**(mt_\w+)\(([^)]*)\);", header, re.M))


def family(function):
    return re.sub(r"(?<!^mt)_(into|int|at|legacy|scalar)$", "", function)


ROWS = read_rows()
# In Python, these convert integers and bools.
ELEMENTWISE = PAGE.split("## Elementwise")[1].split("##")[0]
GIVE_FLOAT32 = {"mean", "var", "std"} | {
    name
    for row in ROWS
    for name in quoted(row["Python"])
    if row["Dtypes"] == "floats" and f"`{name}`" in ELEMENTWISE
}


def like(x):
    return {"dtype": x.dtype, "device": x.device}


def blank(x):
    return mt.empty(2, **like(x))


def spatial(x, axes):
    return x.reshape(*x.shape, *[1] * (axes - 1))


def assigned(t, value, where=...):
    t[where] = value
    return t


def zeros_in_c(x):
    """Python's zeros is a fill."""

    def call(out):
        return c.mt_zeros(_devices.resolve(x.device), x.dtype._number, 0, None, out)

    return _calls.make(call)


def stepped(kind, x):
    parameter = mt.ones_like(x)
    optimizer = kind([parameter])
    with_gradient(parameter)
    optimizer.step()
    return parameter.detach()


def with_gradient(t):
    t.requires_grad, t.grad = True, mt.ones_like(t)
    return t


def clipped(t):
    mt.nn.utils.clip_grad_norm_([with_gradient(t)], 1)
    return t.grad


def integers(x, *shape):
    return mt.zeros(shape, dtype=mt.int64, device=x.device)


def exchanged(method, t, **options):
    with mt.distributed.Group() as group:
        getattr(group, method)(t, **options)
    return t.detach()


# Each is given ones of shape [2, 2, 2]. `attempt` knows the rest by their names.
CASES = {
    "empty": blank,
    "empty_pinned": lambda x: mt.empty_pinned(2, dtype=x.dtype, owner=x.device).to(x.device),
    "mt_zeros": zeros_in_c,
    "zeros": lambda x: mt.zeros(2, **like(x)),
    "ones": lambda x: mt.ones(2, **like(x)),
    "full": lambda x: mt.full(2, 1, **like(x)),
    "full_like": lambda x: mt.full_like(x, 1),
    "t[...] = number": lambda x: assigned(blank(x), 1),
    "arange": lambda x: mt.arange(2, **like(x)),
    "linspace": lambda x: mt.linspace(0, 1, 2, **like(x)),
    "eye": lambda x: mt.eye(2, **like(x)),
    "randint": lambda x: mt.randint(0, 2, 2, **like(x)),
    "random.randint": lambda x: mt.random.randint(0, 2, 2, out=blank(x)),
    "multinomial": lambda x: mt.multinomial(x),
    "random.multinomial": lambda x: mt.random.multinomial(x, 3, True),
    "expand_dims": lambda x: mt.expand_dims(x, axis=1),
    "squeeze": lambda x: mt.squeeze(x[:1], 0),
    "moveaxis": lambda x: mt.moveaxis(x, 0, 2),
    "swapaxes": lambda x: mt.swapaxes(x, 0, 2),
    "split": lambda x: mt.split(x, 2),
    "stack": lambda x: mt.stack([x, x]),
    "tile": lambda x: mt.tile(x, (2,)),
    "repeat": lambda x: mt.repeat(x, 2),
    "roll": lambda x: mt.roll(x, 1),
    "meshgrid": lambda x: mt.meshgrid(x[0, 0], x[0, 1]),
    "take_along_axis": lambda x: mt.take_along_axis(x, integers(x, 2, 2, 1)),
    "embedding": lambda x: mt.embedding([1, 1], x[0]),
    "t[mask]": lambda x: x[x == x],
    "t[rows, columns]": lambda x: x[[1, 1], [0, 1]],
    "scatter": lambda x: mt.scatter(x, 1, integers(x, 2, 2, 2), x),
    "scatter_add": lambda x: mt.scatter_add(x, 1, integers(x, 2, 2, 2), x),
    "t[mask] = values": lambda x: assigned(mt.ones_like(x), x[0, 0, 0], x == x),
    "write_cache": lambda x: mt.write_cache(mt.ones_like(x[None]), [1, 0], x[None]),
    "topk": lambda x: mt.topk(x, 1),
    "searchsorted": lambda x: mt.searchsorted(x[0, 0], x),
    "cumulative_sum": lambda x: mt.cumulative_sum(x, axis=1),
    "cumulative_prod": lambda x: mt.cumulative_prod(x, axis=1),
    "einsum": lambda x: mt.einsum("ijk,jkl", x, x),
    "layer_norm": lambda x: mt.layer_norm(x, 2),
    "group_norm": lambda x: mt.group_norm(x, 2),
    "scaled_dot_product_attention": lambda x: mt.scaled_dot_product_attention(x, x, x),
    "rope": lambda x: mt.rope(x, integers(x, 2)),
    "interpolate": lambda x: mt.interpolate(x, 3),
    "nn.utils.clip_grad_norm_": lambda x: clipped(blank(x)),
    "asarray": lambda x: mt.asarray([0, 1], **like(x)),
    "from_dlpack": lambda x: mt.from_dlpack(x.detach().__dlpack__(max_version=(1, 0))),
    "random.normal": lambda x: mt.random.normal(2, seed=1, out=blank(x)),
    "random.uniform": lambda x: mt.random.uniform(2, seed=1, out=blank(x)),
    "random.bits": lambda x: mt.random.bits(2, seed=1, out=blank(x)),
    "random.permutation": lambda x: mt.random.permutation(2, seed=1, **like(x)),
    "reshape": lambda x: mt.reshape(x, -1),
    "permute_dims": lambda x: mt.permute_dims(x, (2, 0, 1)),
    "t.T": lambda x: x.T,
    "t.mT": lambda x: x.mT,
    "t[start:stop:step]": lambda x: x[::-1],
    "t[index]": lambda x: x[1],
    "broadcast_to": lambda x: mt.broadcast_to(x, (3, *x.shape)),
    "t.detach": mt.Tensor.detach,
    "t.copy": mt.Tensor.copy,
    "astype": lambda x: mt.astype(mt.astype(x, mt.float64), x.dtype),
    "t.to": lambda x: x.to("cpu", copy=True).to(x.device),
    "concat": lambda x: mt.concat([x, x]),
    "pad": lambda x: mt.pad(x, (1, 1)),
    "take": lambda x: mt.take(x, [1, 1], 2),
    "t[rows]": lambda x: x[[1, 1]],
    'gelu(approximate="tanh")': lambda x: mt.gelu(x, approximate="tanh"),
    "prelu": lambda x: mt.prelu(x, x[0, 0]),
    "clip": lambda x: mt.clip(x, x, x),
    "where": lambda x: mt.where(x == x, x, x),
    "conv_input_gradient": lambda x: mt.conv_input_gradient((2, 2, 3), x, x),
    "conv_weight_gradient": lambda x: mt.conv_weight_gradient(x, (2, 2, 1), x),
    "linear": lambda x: mt.linear(x, x[0]),
    "prepare_matmul": lambda x: x @ mt.prepare_matmul(x[0]),
    "prepare_linear": lambda x: mt.linear(x, mt.prepare_linear(x[0])),
    "prepare_conv": lambda x: (layer := mt.prepare_conv(x))(x, residual=layer(x)),
    "prepare_conv_transpose": lambda x: mt.prepare_conv_transpose(x)(x),
    "conv1d": lambda x: mt.conv1d(x, x, residual=x[..., :1]),
    "batch_norm": lambda x: mt.batch_norm(x, *[mt.ones(2, **like(x))] * 2),
    "batch_norm(training=True)": lambda x: mt.batch_norm(x, None, None, training=True),
    "rms_norm": lambda x: mt.rms_norm(x, 2),
    "cross_entropy": lambda x: mt.cross_entropy(x[0], [0, 1]),
    "group.broadcast": lambda x: exchanged("broadcast", blank(x)),
    "group.average_gradients": lambda x: exchanged("average_gradients", with_gradient(blank(x))),
}


def attempt(name, x):
    results = results_of(name, x)
    return results[0] if isinstance(results, tuple) else results


def results_of(name, x):
    if name in CASES:
        return CASES[name](x)
    if name.startswith("optim."):
        return stepped(getattr(mt.optim, name.removeprefix("optim.")), x)
    if op := re.fullmatch(r'group.all_reduce\(op="(\w+)"\)', name):
        return exchanged("all_reduce", mt.ones_like(x), op=op[1])
    function = getattr(mt, name)
    if axes := re.search(r"(\d)d$", name):
        x = spatial(x, int(axes[1]))
        return function(x, 1 if "pool" in name else x)
    parameters = inspect.signature(function).parameters
    return function(x, x) if {"x2", "target"} & set(parameters) else function(x)


def names_in(row):
    return quoted(row["Python"]) + [name for name in quoted(row["C"]) if name in CASES]


def dtypes_in(row):
    words = row["Dtypes"].split(", ")
    return set().union(*(DTYPES.get(word) or quoted(word) for word in words))


def result_in(row, dtype):
    if row["Result"] == "widened" and dtype not in FLOATS:
        return "uint64" if dtype in ("uint16", "uint32", "uint64") else "int64"
    return dtype if row["Result"] in ("same", "widened") else quoted(row["Result"])[0]


def result_of(name, x):
    try:
        result = attempt(name, x)
    except mt.DTypeError:
        return None
    assert result.device == x.device
    return result.dtype.name


def gradient_of(name, x):
    x.requires_grad = True
    try:
        result = attempt(name, x)
    except mt.GradientError:
        return "refused"
    if not result.requires_grad:
        return "no"
    result.sum().backward()
    assert (x.grad.shape, x.grad.dtype, x.grad.device) == (x.shape, x.dtype, x.device)
    return "yes"


@pytest.fixture
def ones(request, row, device):
    if row["A GPU needs"] == "cuDNN":
        request.getfixturevalue("cudnn")
    return lambda dtype: mt.ones((2, 2, 2), dtype=dtype)


@pytest.mark.parametrize("row", ROWS, ids=lambda row: quoted(row["Python"])[0])
def test_dtypes_results_and_gradients(row, ones):
    taken = dtypes_in(row)
    for name in names_in(row):
        for dtype in sorted(DTYPES["all"]):
            listed = result_in(row, dtype) if dtype in taken else None
            if dtype not in FLOATS and name in GIVE_FLOAT32:
                listed = "float32"
            if name in ("matmul", "tensordot", "einsum"):
                listed = dtype
            assert result_of(name, ones(dtype)) == listed, (name, dtype)
        for dtype in sorted(taken & FLOATS):
            assert gradient_of(name, ones(dtype)) == row["Gradient"], (name, dtype)


def test_each_rows_python_calls_its_c(monkeypatch):
    called = set()

    def watch(function):
        def watched(*arguments):
            called.add(family(function.__name__))
            return function(*arguments)

        watched.__name__ = function.__name__
        monkeypatch.setattr(c, function.__name__, watched)

    for name in declared():
        watch(getattr(c, name))
    for row in ROWS:
        x = mt.ones((2, 2, 2), dtype=min(dtypes_in(row)))
        called.clear()
        for name in names_in(row):
            attempt(name, x)
        assert set(map(family, quoted(row["C"]))) <= called, row


def unavailable():
    """The operations that lack a library on the GPU."""
    for row in ROWS:
        for name in names_in(row):
            try:
                attempt(name, mt.ones((2, 2, 2), dtype=min(dtypes_in(row)), device="gpu"))
            except mt.UnavailableError:
                yield name


@pytest.mark.parametrize("library", ["cuBLAS", "cuDNN"])
def test_what_a_gpu_needs(python, gpu, library):
    program = "import test_operations; print(*test_operations.unavailable())"
    missing = {f"MINITENSOR_LIB{library.upper()}": "/no/such/library"}
    absent = {library}
    if not os.path.exists(os.environ.get("MINITENSOR_LIBCUDNN", "/")):
        absent.add("cuDNN")  # the simulation has it only where the real one is installed
    listed = [name for row in ROWS if row["A GPU needs"] in absent for name in names_in(row)]
    assert python(program, cwd=ROOT / "tests/python", **missing).split() == listed


def test_every_operation_is_listed():
    in_c = {family(name) for row in ROWS for name in quoted(row["C"])}
    on_tensors = {
        family(name) for name, arguments in declared().items() if "mt_tensor" in arguments
    }
    assert {name for name in on_tensors - in_c if not NOT_OPERATIONS.fullmatch(name)} == set()

    public = {name: getattr(mt, name) for name in mt.__all__}
    public |= {f"random.{name}": getattr(mt.random, name) for name in mt.random.__all__}
    giving_tensors = {
        name
        for name, function in public.items()
        if inspect.isfunction(function)
        and re.fullmatch(r"Tensor|Prepared\w+", function.__annotations__["return"])
    }
    assert len(giving_tensors) > 70
    assert giving_tensors - {name for row in ROWS for name in names_in(row)} == {
        "imag"  # it gives zeros, since there are no complex dtypes
    }
