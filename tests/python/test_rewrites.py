"""Each rewrite of a graph: that it happens, and that it agrees with the graph without it."""

import math
import re

import pytest
from compiling import assert_close, assert_same, nodes, normal

import minitensor as mt


def rewritten(function, *inputs, by, tolerance=2e-5):
    """Gives the compiled function, whose graph that pass has changed."""
    compiled, without = mt.compile(function), mt.compile(function, skip=by)
    plain = mt.compile(function, skip="all")
    for turn in range(2):
        inputs = [x + turn if x.dtype.is_floating_point else x for x in inputs]
        assert_same(wanted := plain(*inputs), function(*inputs))
        assert_close(compiled(*inputs), wanted, tolerance)
        assert_close(without(*inputs), wanted, tolerance)
    assert compiled.text() != without.text()
    return compiled


def left_alone(function, *inputs, name):
    compiled = mt.compile(function)
    assert_close(compiled(*inputs), function(*inputs))
    assert name not in nodes(compiled)


def test_dead_work_goes_but_not_a_write_or_a_check(device):
    table, total = normal(5, 3), mt.zeros(3)

    def function(x, indices):
        mt.exp(x) @ x.T
        mt.embedding(indices, table)
        return x + 1

    compiled = rewritten(function, normal(4, 3), mt.asarray([1, 2]), by="dead")
    assert not {"exp", "matmul"} & {*nodes(compiled)}
    with pytest.raises(mt.ShapeError, match=r"embedding.*index 7"):
        compiled(normal(4, 3), mt.asarray([7, 2]))
        mt.synchronize()
    mt.compile(lambda x: [mt.add(total, x, out=total), None][1])(mt.ones(3))
    assert total.tolist() == [1, 1, 1]


def test_repeated_work_is_done_once(device):
    compiled = rewritten(lambda x: (x @ x.T).sum(0) / (x @ x.T).max(), normal(6, 6), by="repeated")
    assert nodes(compiled).count("matmul") == 1


def test_work_is_not_repeated_if_its_input_has_changed(device):
    def function(x):
        before = x.sum(0)
        x[0] = 5
        return before - x.sum(0)

    assert_same(mt.compile(function)(normal(3, 4)), function(normal(3, 4)))


def test_constants_are_folded(device):
    weight = normal(8, 8)

    def function(x):
        causal = mt.tril(mt.ones((8, 8))) * mt.sin(mt.arange(8.0)) + mt.asarray([1.5] * 8)
        return x * mt.concat([weight[:4] * 2, causal[4:]])

    assert nodes(rewritten(function, normal(8, 8), by="constants")) == ["multiply"]


def test_work_in_place_is_seen_through(device):
    weight = normal(8, 8)

    def function(x):
        y = mt.linear(x, weight)
        y += x
        return mt.relu(y, out=y)

    assert nodes(rewritten(function, normal(5, 8), by="values")) == ["matmul"]


@pytest.mark.parametrize("layout", ["NCHW", "NHWC"])
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("groups", [1, 4])
def test_batch_norm_is_folded(device, cudnn, layout, bias, groups):
    shape = (8, 4 // groups, 3, 3) if layout == "NCHW" else (3, 3, 4 // groups, 8)
    w, b = normal(*shape), normal(8, seed=3) if bias else None
    statistics = normal(8), normal(8) ** 2 + 0.1, normal(8, seed=1), normal(8, seed=2)

    def function(x):
        y = mt.conv2d(x, w, b, padding=1, groups=groups, layout=layout)
        return mt.relu(mt.batch_norm(y, *statistics, layout=layout))

    assert nodes(rewritten(function, normal(2, 4, 4, 4), by="folding")) == ["conv"]


def test_a_written_out_batch_norm_is_folded(device, cudnn):
    w, mean, scale, shift = normal(8, 3, 3, 3), *(normal(8, 1, 1, seed=i) for i in range(3))

    def function(x):
        return (mt.conv2d(x, w) - mean) / mt.sqrt(scale * scale + 0.1) * scale + shift

    assert nodes(rewritten(function, normal(2, 3, 6, 6), by="folding")) == ["conv"]
    left_alone(lambda x: shift - mt.conv2d(x, w), normal(2, 3, 6, 6), name="add")
    left_alone(lambda x: mt.conv2d(x, w) * shift[:4, 0], normal(2, 3, 6, 6), name="add")


def test_a_scale_is_folded_into_a_linear_layer(device):
    w, b = normal(12, 7), normal(12)
    compiled = rewritten(lambda x: mt.linear(x, w, b) * 0.3 * b, normal(2, 5, 7), by="folding")
    assert nodes(compiled) == ["matmul"]


@pytest.mark.parametrize("weight, by", [(0.02, 1e-6), (100, 1000)])
def test_float16_weights_are_not_scaled_out_of_range(device, weight, by):
    w, x = (
        mt.full((64, 16), weight, dtype="float16"),
        mt.full((4, 64), 0.1 / weight, dtype="float16"),
    )
    assert_close(mt.compile(lambda x: x @ w * by)(x), x @ w * by, 0.01)


@pytest.mark.parametrize("name", ["relu", "relu6", "silu", "hardswish", "gelu"])
@pytest.mark.parametrize("shape", [(8, 8, 3, 3), (8, 1, 3, 3), (8, 8, 1, 1)], ids=str)
def test_a_convolution_takes_its_epilogue(device, cudnn, name, shape):
    def function(x, w, b):
        y = mt.conv2d(x, w, padding="same", groups=8 // shape[1])
        return getattr(mt, name)(y + b[:, None, None] + x)

    compiled = rewritten(function, normal(2, 8, 5, 6), normal(*shape), normal(8), by="epilogues")
    assert nodes(compiled) == ["conv"] + [name] * (device != "cpu" and name != "relu")


@pytest.mark.parametrize(
    "m, k, n", [(1, 9, 7), (5, 9, 7), (150, 40, 130), (3, 9000, 2), (70, 600, 9)]
)
@pytest.mark.parametrize("dtype, tolerance", [("float32", 2e-5), ("bfloat16", 2e-2)])
def test_a_product_takes_its_epilogue(device, m, k, n, dtype, tolerance):
    inputs = [normal(*shape, dtype=dtype) for shape in ((2, m, k), (2, k, n), (n,), (2, m, n))]

    def function(a, b, bias, other):
        return mt.relu(other + (a @ b + bias)), mt.relu(other[0] + mt.linear(a[0], b[1].T, bias))

    assert (
        nodes(rewritten(function, *inputs, by="epilogues", tolerance=tolerance)) == ["matmul"] * 2
    )


def test_an_output_that_is_also_wanted_is_not_fused_away(device):
    def function(x):
        y = x @ x.T
        return y, mt.relu(y)

    assert_same(mt.compile(function)(normal(5, 5)), function(normal(5, 5)))


def test_weights_are_packed_once_for_all_shapes():
    w = normal(512, 512)
    compiled = rewritten(lambda x: mt.linear(x, w), normal(9, 512), by="packing")
    assert nodes(compiled, constant=True) == ["pack"]
    before = mt.memory_stats()["in_use"]
    compiled(normal(10, 512))
    assert mt.memory_stats()["in_use"] - before < w.nbytes / 4


def network(precision, dtype="float32"):
    w = [normal(8, c, 3, 3, seed=i, dtype=dtype) / 5 for i, c in enumerate((3, 8, 16))]

    def function(x):
        a = mt.tanh(mt.conv2d(x, w[0], padding=1, precision=precision))
        b = mt.conv2d(mt.max_pool2d(a, 2), w[1], padding=1, precision=precision)
        b = mt.interpolate(b * mt.sigmoid(b.mean((2, 3), keepdims=True)), scale_factor=2)
        y = mt.conv2d(mt.pad(mt.concat([a, b], 1), (1, 0)), w[2], stride=2, precision=precision)
        return (y * y).mean((2, 3)), mt.group_norm(y, 2)

    return function


def test_channels_stay_last_between_convolutions(device, cudnn):
    function = network("fast")
    compiled = rewritten(function, normal(2, 3, 8, 12), by="layout", tolerance=2e-3)
    lines = [line for line in compiled.text().splitlines() if re.search(r"\bconv\(", line)]
    assert ["channels last" in line for line in lines] == [True, True, False]


@pytest.mark.parametrize("rows", [1, 6])
def test_products_of_one_input_are_joined(device, rows):
    layers = [mt.nn.Linear(16, n) for n in (32, 16, 16)]
    cache = mt.zeros((2, 2, 8, 8))

    @mt.no_grad()
    def function(x):
        q, k, v = (layer(x).reshape(2, rows, -1, 8).permute(0, 2, 1, 3) for layer in layers)
        mt.write_cache(cache, mt.arange(rows), v)
        q = mt.rope(q, mt.arange(rows))
        return mt.scaled_dot_product_attention(q, k, v, enable_gqa=True), cache.copy()

    assert nodes(rewritten(function, normal(2, rows, 16), by="joining")).count("matmul") == 1


def layer_norm(x, w):
    centred = x - x.mean(-1, keepdims=True)
    return centred / mt.sqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * w + w


NORMS = [
    layer_norm,
    lambda x, w: w * ((x - x.mean(-1, keepdims=True)) * mt.rsqrt(x.var(-1, keepdims=True) + 0.1)),
    lambda x, w: x * mt.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w,
    lambda x, w: ((x**2).sum(-1, keepdims=True) / 24 + 1e-6) ** -0.5 * x,
]


@pytest.mark.parametrize("function", NORMS)
def test_a_norm_is_recognised(device, function):
    assert nodes(rewritten(function, normal(3, 5, 24), normal(24), by="norms")) == ["row_norm"]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / mt.sqrt(x.var(-1, keepdims=True)),
        lambda x: (x - x.mean(-1, keepdims=True)) / mt.sqrt(x.var(-1, correction=1, keepdims=True)),
        lambda x: x / mt.sqrt((x * x).sum(-1, keepdims=True)),
        lambda x: x / mt.sqrt((x * x).mean(0)[:, None]),
        lambda x: x / mt.sqrt((x * x).mean(-1)),
        lambda x: x / mt.sqrt((x * x.T).mean(-1, keepdims=True) + 9),
    ],
)
def test_what_is_nearly_a_norm_is_left(device, function):
    left_alone(function, normal(6, 6), name="row_norm")


ROOT = math.sqrt(2 / math.pi)
ACTIVATIONS = [
    ("gelu", lambda x: x * 0.5 * (1 + mt.erf(x / math.sqrt(2)))),
    ("gelu", lambda x: (0.5 + 0.5 * mt.erf(0.70710678 * x)) * x),
    ("gelu_tanh", lambda x: 0.5 * x * (1 + mt.tanh(ROOT * (x + 0.044715 * x**3)))),
    ("gelu_tanh", lambda x: x / 2 * (mt.tanh(x * ROOT * (1 + 0.044715 * x * x)) + 1)),
    ("silu", lambda x: mt.sigmoid(x) * x),
    ("relu6", lambda x: mt.clip(x, 0, 6)),
    ("relu6", lambda x: mt.maximum(mt.minimum(x, 6), 0)),
    ("relu", lambda x: mt.maximum(0.0, x)),
]


@pytest.mark.parametrize("name, function", ACTIVATIONS)
def test_an_activation_is_recognised(device, name, function):
    x = mt.concat([normal(5, 30) * 4, mt.full((1, 30), math.nan)])
    assert nodes(rewritten(function, x, by="activations")) == [name]


@pytest.mark.parametrize(
    "name, function",
    [
        ("gelu", lambda x: x * 0.5 * (1 + mt.erf(x * 0.707))),
        ("gelu", lambda x: x * 0.5 * (1 + mt.erf(x.T / math.sqrt(2)))),
        ("silu", lambda x: x * mt.sigmoid(1.702 * x)),
        ("relu6", lambda x: mt.clip(x, 0, 5)),
    ],
)
def test_what_is_nearly_an_activation_is_left(device, name, function):
    left_alone(function, normal(6, 6) * 4, name=name)


MASKS = {
    "none": lambda s, keep: s,
    "added": lambda s, keep: s + mt.where(keep, 0.0, -math.inf),
    "kept": lambda s, keep: mt.where(keep, s, -math.inf),
    "hidden": lambda s, keep: mt.where(~keep, -math.inf, s),
}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("queries", [1, 11])
def test_attention_is_recognised_and_a_blind_query_stays_nan(device, mask, queries):
    def function(q, k, v, keep):
        q, k, v = (t.reshape(2, -1, 3, 8).permute(0, 2, 1, 3) for t in (q, k, v))
        return mt.softmax(MASKS[mask](q @ k.mT / math.sqrt(8), keep), -1) @ v

    keep = normal(2, 1, queries, 9) > 0
    keep[1, 0, 0] = False
    inputs = normal(2, queries, 24), normal(2, 9, 24), normal(2, 9, 24, seed=1), keep
    found = nodes(rewritten(function, *inputs, by="attention"))
    assert "attention" in found and not {"matmul", "softmax"} & {*found}


def test_what_is_nearly_attention_is_left(device):
    x = normal(2, 7, 7)
    left_alone(lambda x: mt.softmax(x @ x.mT, 1) @ x, x, name="attention")
    left_alone(lambda x: mt.softmax((x @ x.mT).mT, -1) @ x, x, name="attention")
    left_alone(lambda x: mt.softmax(mt.tanh(x @ x.mT), -1) @ x, x, name="attention")


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize("shape", [(1,), (3, 7, 50), (2, 1100)], ids=str)
def test_a_chain_is_one_pass_with_the_same_bits(device, dtype, shape):
    def function(x, row, column):
        y = mt.tanh(x * row + 0.1)
        z = mt.exp(y.astype("float32") ** 2).astype(dtype)
        return y, (z - column) / (3 + y)

    inputs = [normal(*s, dtype=dtype) for s in (shape, shape[-1:], (*shape[:-1], 1))]
    assert nodes(rewritten(function, *inputs, by="chains", tolerance=0)) == ["chain"]


def test_a_chain_may_end_in_its_own_input(device):
    def function(w, g):
        w -= 0.1 * (g + 0.01 * w)

    compiled, w, wanted = mt.compile(function), normal(40, 50), normal(40, 50)
    compiled(w, normal(50)), function(wanted, normal(50))
    assert_same(w, wanted)
    assert nodes(compiled) == ["chain"]


def test_a_graph_prints_itself(device):
    w = normal(8, 8)
    compiled = mt.compile(lambda x: mt.relu(x @ (w * 2)))
    with pytest.raises(mt.ArgumentError, match="until the function has been called"):
        compiled.text()
    compiled(normal(9, 8))
    assert nodes(compiled, rewritten=False)[-3:] == ["multiply", "matmul", "relu"]
    assert re.search(r"matmul\(a: input0, .*\[1, 9, 8, 8\], relu on", compiled.text())
    dot = compiled.graphviz()
    assert re.fullmatch(r'digraph \{\n(  ("\w+"|n\d+)( -> \w+)?( \[.*\])?;\n)+\}\n', dot)
    assert "style=dashed" in dot and "style=dashed" not in compiled.graphviz(rewritten=False)


def test_an_unknown_rewrite_is_refused():
    with pytest.raises(mt.ArgumentError, match=r'skip is "chain".* chains,'):
        mt.compile(mt.exp, skip="chain")(normal(2))
