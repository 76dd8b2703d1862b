"""Resizing images and volumes."""

from __future__ import annotations

import math
from ctypes import sizeof

from . import _abi, _arguments, _calls, _options
from ._errors import ArgumentError
from ._library import c

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ._tensor import Tensor
    from ._types import Array, Shape


_MODES = {
    "nearest": _abi.INTERPOLATION_NEAREST,
    "nearest-exact": _abi.INTERPOLATION_NEAREST_EXACT,
    **dict.fromkeys(("linear", "bilinear", "trilinear"), _abi.INTERPOLATION_LINEAR),
    **dict.fromkeys(("cubic", "bicubic"), _abi.INTERPOLATION_CUBIC),
}


def interpolate(
    x: Array,
    size: Shape | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    *,
    layout: str = "NCHW",
    out: Tensor | None = None,
) -> Tensor:
    """Resizes 1 to 3 spatial axes, to `size` or by `scale_factor`, as PyTorch does.

    `mode` is "nearest", "nearest-exact", "linear" or "cubic". PyTorch's other names for those serve
    too.
    """
    x = _calls.tensor(x)
    if (size is None) == (scale_factor is None):
        raise ArgumentError("interpolate: give one of size and scale_factor")
    axes = _options.spatial_axes("x", x.ndim, None, "interpolation")
    options = _abi.InterpolateOptions(
        sizeof(_abi.InterpolateOptions),
        (),
        _arguments.flag("align_corners", align_corners or False),
        _options.choice("mode", mode, _MODES),
        _options.choice("layout", layout, _options.LAYOUTS[axes]),
    )
    if size is None:
        factors = [
            _arguments.real("scale_factor", each)
            for each in _options.by_axis("scale_factor", scale_factor, axes)
        ]
        if not all(0 < each < math.inf for each in factors):
            raise ArgumentError(f"scale_factor is {scale_factor}, but must be positive and finite")
        own = x.shape[2:] if options.layout == _abi.LAYOUT_NCHW else x.shape[1:-1]
        size = [math.floor(n * factor) for n, factor in zip(own, factors, strict=True)]
        if not recompute_scale_factor:
            options.scale = tuple(factors)
    return _calls.run(
        c.mt_interpolate, out, x, *_arguments.sizes(_options.by_axis("size", size, axes)), options
    )
