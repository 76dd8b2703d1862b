"""The activations that take options. _elementwise.py has the rest."""

from __future__ import annotations

from . import _arguments, _calls, _operands, _options, _promotion, _where
from ._errors import ArgumentError, ShapeError
from ._library import c

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    from ._tensor import Tensor
    from ._types import Array, Scalar


def _real(x: Array) -> Tensor:
    return _promotion.real(_calls.tensor(x))


def gelu(
    x: Array, /, approximate: Literal["none", "tanh"] = "none", *, out: Tensor | None = None
) -> Tensor:
    """x · Φ(x), where Φ is the normal distribution function, or its approximation by tanh."""
    uses_tanh = _options.choice("approximate", approximate, {"none": False, "tanh": True})
    return _calls.run(c.mt_gelu_tanh if uses_tanh else c.mt_gelu, out, _real(x))


def leaky_relu(x: Array, /, negative_slope: Scalar = 0.01, *, out: Tensor | None = None) -> Tensor:
    """x where it is positive, and elsewhere x · `negative_slope`."""
    slope = _arguments.real("negative_slope", negative_slope)
    return _operands.apply(c.mt_prelu, _real(x), slope, out)


def prelu(x: Array, /, weight: Array, *, out: Tensor | None = None) -> Tensor:
    """`leaky_relu` with one slope to learn, or one for each channel along axis 1."""
    x, weight = _real(x), _calls.tensor(weight, "weight")
    if weight.size != 1 and weight.shape != x.shape[1:2]:
        raise ShapeError(
            f"prelu: weight is {weight.shape}, but must have one value, "
            f"or one for each channel of x, {x.shape}"
        )
    slopes = weight.reshape(() if weight.size == 1 else (weight.size, *[1] * (x.ndim - 2)))
    return _operands.apply(c.mt_prelu, x, slopes, out)


def elu(x: Array, /, alpha: Scalar = 1.0, *, out: Tensor | None = None) -> Tensor:
    """x where it is positive, and elsewhere alpha · (e^x - 1)."""
    if (scale := _arguments.real("alpha", alpha)) == 1:
        return _calls.run(c.mt_elu, out, _real(x))
    return leaky_relu(elu(x), scale, out=out)


def softplus(
    x: Array, /, beta: Scalar = 1.0, threshold: Scalar | None = None, *, out: Tensor | None = None
) -> Tensor:
    """ln(1 + e^(beta · x)) / beta. It cannot overflow; but it is x where beta · x > `threshold`."""
    x, scale = _real(x), _arguments.real("beta", beta)
    if scale == 0:
        raise ArgumentError("softplus: beta is 0")
    if scale == 1 and threshold is None:
        return _calls.run(c.mt_softplus, out, x)
    wide = x.astype(_calls.widened(x), copy=False)
    result = softplus(scaled := wide * scale) / scale
    if threshold is not None:
        result = _where.where(scaled > _arguments.real("threshold", threshold), wide, result)
    return result.astype(x.dtype, copy=False, out=out)
