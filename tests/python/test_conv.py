"""Convolution and prepared weights, as Python spells them. The C tests cover the algorithms."""

import copy
import gc
import itertools
import pickle
import re

import numpy as np
import pytest
from pairs import assert_close, normal

import minitensor as mt

CONV = {1: mt.conv1d, 2: mt.conv2d, 3: mt.conv3d}
TRANSPOSED = {1: mt.conv_transpose1d, 2: mt.conv_transpose2d, 3: mt.conv_transpose3d}


def by_definition(x, w, stride, padding, dilation):
    padded, result = np.pad(x, [(0, 0), (0, 0), *padding]), 0
    for tap in itertools.product(*map(range, w.shape[2:])):
        window = [
            slice(t * d, size - (k - 1 - t) * d, s)
            for t, k, size, s, d in zip(
                tap, w.shape[2:], padded.shape[2:], stride, dilation, strict=True
            )
        ]
        result += np.einsum("nc...,kc->nk...", padded[(..., *window)], w[(..., *tap)])
    return result


@pytest.mark.parametrize("axes", CONV)
def test_every_function_in_both_layouts(device, cudnn, axes):
    stride, dilation, padding = (2, 1, 3)[:axes], (1, 2, 1)[:axes], [(1, 2), (0, 3), (2, 0)][:axes]
    x, w, bias = normal(2, 3, *(7, 6, 8)[:axes]), normal(4, 3, *(3, 2, 2)[:axes]), normal(4)
    wanted = by_definition(x.numpy(), w.numpy(), stride, padding, dilation)
    fused = np.maximum(wanted + bias.numpy().reshape(4, *[1] * axes), 0)
    last, hwio = (0, *range(2, axes + 2), 1), (*range(2, axes + 2), 1, 0)
    for layout in "NCHW", "NHWC":
        if layout == "NHWC":
            x, w = x.permute(last).copy(), w.permute(hwio).copy()
            wanted, fused = wanted.transpose(last), fused.transpose(last)
        options = stride, padding, dilation, 1, layout
        assert mt.conv_shape(x.shape, w.shape, *options) == wanted.shape
        assert_close(CONV[axes](x, w, None, *options), wanted)
        assert_close(CONV[axes](x, w, bias, *options, "relu"), fused)
        assert_close(mt.prepare_conv(w, *options, "relu", x_shape=x.shape)(x, bias), fused)

        g = normal(*wanted.shape)
        dx, dw = (
            mt.conv_input_gradient(x.shape, w, g, *options),
            mt.conv_weight_gradient(x, w.shape, g, *options),
        )
        assert_close(
            [float((x * dx).sum()), float((w * dw).sum())], [(wanted * g.numpy()).sum()] * 2
        )
        options = stride, padding, (1, 0, 2)[:axes], 1, dilation, layout
        assert mt.conv_transpose_shape(g.shape, w.shape, *options) == x.shape
        assert_close(TRANSPOSED[axes](g, w, None, *options), dx)
        assert_close(mt.prepare_conv_transpose(w, *options)(g), dx)


def test_out_groups_and_numpy_operands():
    x, w, out = (
        np.ones((1, 4, 3, 3), "float32"),
        np.ones((2, 2, 3, 3), "float32"),
        mt.empty((1, 2, 1, 1)),
    )
    assert mt.conv2d(x, w, np.float32([1, 2]), groups=2, out=out) is out
    assert out.reshape(2).tolist() == [19, 20]
    assert mt.prepare_conv(w, groups=2)(x, out=out) is out
    assert out.reshape(2).tolist() == [18, 18]


@pytest.mark.parametrize(
    ("padding", "size"),
    [
        (1, (7, 7)),
        ([1], (7, 7)),
        ((1, 2), (7, 9)),
        (np.array([1, 2]), (7, 9)),
        (((0, 1), 2), (6, 9)),
        ([(0, 1), (2, 3)], (6, 10)),
        ("valid", (5, 5)),
        (" SAME", (7, 7)),
    ],
)
def test_ways_to_give_padding(padding, size):
    assert mt.conv_shape((1, 1, 7, 7), (1, 1, 3, 3), padding=padding)[2:] == size


def test_one_axis_takes_a_bare_pair_and_its_own_layout_names():
    assert mt.conv_shape((1, 7, 2), (3, 2, 4), padding=(2, 0), layout="nwc") == (1, 7, 4)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"stride": 0}, mt.ArgumentError, "stride is [0, 0]"),
        ({"stride": (1, 2, 3)}, mt.ArgumentError, "one for each of the 2 spatial axes"),
        ({"stride": 1.0}, mt.DTypeError, "stride must be an integer"),
        ({"dilation": 2**64 + 1}, mt.ArgumentError, "outside"),
        ({"dilation": 3}, mt.ShapeError, "the kernel spans 7"),
        ({"padding": "full"}, mt.ArgumentError, "['valid', 'same']"),
        ({"padding": [(1, 2, 3), 1]}, mt.ArgumentError, "(before, after)"),
        ({"padding": -1}, mt.ArgumentError, "padding before is [-1, -1]"),
        ({"groups": 4}, mt.ShapeError, "6 input channels do not divide into 4 groups"),
        ({"layout": "NDHWC"}, mt.ArgumentError, "layout is 'NDHWC'"),
        ({"activation": mt.relu}, mt.DTypeError, "one of [None, 'relu', "),
        ({"precision": "high"}, mt.ArgumentError, "precision is 'high'"),
        ({"bias": np.ones(3, "float32")}, mt.ShapeError, "bias is [3], but must be [4]"),
    ],
)
def test_bad_options(options, error, words):
    x, w = mt.ones((1, 6, 5, 5)), mt.ones((4, 6, 3, 3))
    mt.conv2d(x, w)  # so that an equal value of another type would meet kept options
    with pytest.raises(error, match=re.escape(words)):
        mt.conv2d(x, w, **options)


@pytest.mark.parametrize("layout", ["NWC", "NLC", "NHWC", " nlc"])
def test_names_of_a_one_dimensional_layout(layout):
    assert mt.conv_shape((2, 9, 3), (4, 3, 5), layout=layout) == (2, 6, 5)


def test_the_wrong_number_of_dimensions():
    with pytest.raises(mt.ShapeError, match="has 3 dimensions, but must have 4 for a 2-D"):
        mt.conv2d(mt.ones((1, 1, 5)), mt.ones((1, 1, 3)))
    with pytest.raises(mt.ShapeError, match="as many dimensions"):
        mt.prepare_conv(mt.ones((1, 1, 3, 3)), x_shape=(5, 5))


def test_a_prepared_matrix(device):
    a, b = normal(3, 5, 20), normal(20, 30)
    prepared, wanted = mt.prepare_matmul(b), a.numpy() @ b.numpy()
    b[...] = 0
    assert (prepared.shape, prepared.dtype, prepared.device) == ((20, 30), mt.float64, device)
    out = a @ prepared
    assert_close(out, wanted)
    assert_close(mt.matmul(a, prepared, out=out, alpha=2, accumulate=True), 3 * wanted)
    if device == "cpu":
        assert_close(a.numpy() @ prepared, wanted)


def test_prepared_weights_are_freed_and_cannot_be_misused():
    gc.collect()
    x, before = mt.ones((1, 1, 5)), mt.memory_stats("cpu")["in_use"]
    prepared = mt.prepare_conv(mt.ones((1, 1, 3)))
    assert mt.memory_stats("cpu")["in_use"] > before
    assert copy.deepcopy(prepared) is prepared
    with pytest.raises(TypeError, match="pickle the tensor"):
        pickle.dumps(prepared)
    with pytest.raises(ValueError, match="call it"):
        mt.conv1d(x, prepared)
    with pytest.raises(TypeError, match="weights that it was prepared from"):
        mt.conv1d(x, mt.prepare_matmul(mt.ones((2, 2))))
    with pytest.raises(TypeError, match="prepare_"):
        mt.PreparedConv()
    with pytest.raises(TypeError):
        x @ prepared
    del prepared
    gc.collect()
    assert mt.memory_stats("cpu")["in_use"] == before
