"""Layers, as Python spells them. The C tests cover the algorithms, and test_torch.py PyTorch."""

import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from pairs import assert_close, normal

import minitensor as mt


@pytest.mark.parametrize("axes", [1, 2, 3])
def test_pooling_in_both_layouts(device, axes):
    x, spatial = normal(2, 3, *(7, 6, 5)[:axes]), tuple(range(2, axes + 2))
    kernel, stride, padding = (3, 2, 3)[:axes], (2, 1, 3)[:axes], [(1, 2), (0, 1), (2, 0)][:axes]
    padded = np.pad(x.numpy(), [(0, 0), (0, 0), *padding], constant_values=np.nan)
    steps = (slice(None, None, step) for step in (1, 1, *stride))
    windows, taps = sliding_window_view(padded, kernel, spatial)[(*steps,)], (*range(-axes, 0),)
    max_pool, avg_pool = getattr(mt, f"max_pool{axes}d"), getattr(mt, f"avg_pool{axes}d")
    for layout, order in ("NCHW", (0, 1, *spatial)), ("NHWC", (0, *spatial, 1)):
        given, options = x.permute(order).copy(), (kernel, stride, padding)
        sums = np.nansum(windows, taps).transpose(order)
        assert mt.pool_shape(given.shape, *options, layout=layout) == sums.shape
        out = mt.empty(sums.shape, dtype=mt.float64)
        assert max_pool(given, *options, layout=layout, out=out) is out
        assert_close(out, np.nanmax(windows, taps).transpose(order))
        assert_close(avg_pool(given, *options, layout=layout), sums / np.prod(kernel))
        assert_close(avg_pool(given, *options, divisor_override=2, layout=layout), sums / 2)
        means = avg_pool(given, *options, count_include_pad=False, layout=layout)
        assert_close(means, np.nanmean(windows, taps).transpose(order))


def test_pooling_defaults(device):
    x = mt.asarray([[[1.0, 2, 3, 4, 8]]])
    assert mt.max_pool1d(x, 2).tolist() == [[[2, 4]]]
    assert mt.max_pool1d(x, 2, ceil_mode=True).tolist() == [[[2, 4, 8]]]
    assert mt.max_pool1d(x, 2, 1, 0, 3).tolist() == [[[4, 8]]]
    assert mt.avg_pool1d(x, 2, padding="same").tolist() == [[[1.5, 3.5, 8]]]
    assert mt.avg_pool1d(x, 2, padding="same", count_include_pad=True).tolist() == [[[1.5, 3.5, 4]]]


def test_batch_norm(device):
    x, mean, var, weight, bias = normal(2, 3, 4), *abs(normal(4, 3))
    plain = (x.numpy() - mean.numpy()[:, None]) / np.sqrt(var.numpy()[:, None] + 1e-5)
    assert_close(mt.batch_norm(x, mean, var), plain)
    wanted = (x.mT.numpy() - mean.numpy()) / np.sqrt(
        var.numpy() + 1
    ) * weight.numpy() + bias.numpy()
    got = mt.batch_norm(
        x.mT, mean, var, weight, bias, False, 0.1, 1, layout="NHWC", activation="relu"
    )
    assert_close(got, np.maximum(wanted, 0))


def test_linear(device):
    x, weight, bias = normal(2, 3, 4), normal(6, 4), normal(6)
    wanted, prepared = x.numpy() @ weight.numpy().T, mt.prepare_linear(weight)
    for each in weight, prepared:
        assert_close(mt.linear(x, each), wanted)
        assert_close(mt.linear(x, each, bias, "relu"), np.maximum(wanted + bias.numpy(), 0))
    assert prepared.shape == (4, 6)
    assert_close(x @ prepared, wanted)


def test_residual(device, cudnn):
    x, w, bias, residual = normal(2, 3, 5, 5), normal(4, 3, 3, 3), normal(4), normal(2, 4, 3, 3)
    wanted = mt.relu(mt.conv2d(x, w, bias) + residual).numpy()
    assert_close(mt.conv2d(x, w, bias, activation="relu", residual=residual), wanted)
    mt.prepare_conv(w, activation="relu")(x, bias, residual=residual, out=residual)
    assert_close(residual, wanted)


def test_log_softmax(device):
    x = normal(3, 4)
    assert_close(mt.log_softmax(x), np.log(mt.softmax(x).numpy()))
    assert_close(mt.log_softmax(x, axis=0), np.log(mt.softmax(x, axis=0).numpy()))


def test_concat(device):
    a, b = normal(2, 3), normal(2, 1)
    assert_close(mt.concat([a, a]), np.concatenate([a.numpy()] * 2))
    for axis in -1, None:
        assert_close(mt.concat((a, b), axis=axis), np.concatenate([a.numpy(), b.numpy()], axis))


def test_pad(device):
    x, pairs = normal(2, 3, 4), [(0, 0), (2, 0), (1, 3)]
    modes = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
    for ours, theirs in modes.items():
        for widths in pairs, (1, 3, 2, 0):
            assert_close(mt.pad(x, widths, ours, 0), np.pad(x.numpy(), pairs, theirs))
    assert mt.pad(mt.asarray([1, 2]), (1, -1), value=2**62 + 1).tolist() == [2**62 + 1, 1]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: mt.max_pool2d(x, 2), mt.ShapeError, "must have 4 for a 2-D pooling"),
        (lambda x: mt.max_pool1d(x, 5), mt.ShapeError, "max_pool: a window spans more"),
        (lambda x: mt.max_pool1d(x, (2, 2)), mt.ArgumentError, "kernel_size is (2, 2)"),
        (lambda x: mt.max_pool1d(x, 2.0), mt.DTypeError, "kernel_size must be an integer"),
        (lambda x: mt.avg_pool1d(x, 2, 2, 0, "NWC"), mt.DTypeError, "ceil_mode must be True or"),
        (lambda x: mt.avg_pool1d(x, 2, divisor_override=0), mt.ArgumentError, "override is 0"),
        (
            lambda x: mt.batch_norm(x, x[0, 0], x[0, 0]),
            mt.ShapeError,
            "mean is [4], but must be [3]",
        ),
        (lambda x: mt.batch_norm(x, None, None), mt.DTypeError, "running_mean must be a Tensor"),
        (lambda x: mt.batch_norm(x, None, None, training="yes"), mt.DTypeError, "True or False"),
        (lambda x: mt.linear(x, x[0], None, "gel"), mt.ArgumentError, "activation is 'gel'"),
        (
            lambda x: mt.conv1d(x, x, residual=x),
            mt.ShapeError,
            "conv_residual: residual is [2, 3, 4]",
        ),
        (lambda x: mt.concat(x), mt.DTypeError, "a list or a tuple, not Tensor"),
        (lambda x: mt.concat([x][:0]), mt.ArgumentError, "nothing to join"),
        (lambda x: mt.concat([x, 1]), mt.DTypeError, "arrays[1] must be a Tensor"),
        (lambda x: mt.pad(x, 1), mt.ArgumentError, "two ints for each of up to 3 axes"),
        (lambda x: mt.pad(x, [(1, 1)]), mt.ArgumentError, "pair for every axis"),
        (lambda x: mt.pad(x, (1, 1), "reflect", 2), mt.ArgumentError, "only constant padding"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=re.escape(words)):
        call(normal(2, 3, 4))
