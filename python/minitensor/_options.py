"""Turns convolution's Python arguments into an `mt_conv_options`. C checks their values."""

from __future__ import annotations

from ctypes import sizeof

from . import _abi, _arguments
from ._errors import ArgumentError, ShapeError
from ._matmul import PRECISIONS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._types import Padding, Shape

_PADDINGS = {"valid": _abi.PADDING_VALID, "same": _abi.PADDING_SAME}
_ACTIVATIONS = {None: _abi.ACTIVATION_NONE, "relu": _abi.ACTIVATION_RELU}
# By the number of spatial axes. "NCHW" and "NHWC" serve for any.
_LAYOUTS = {
    axes: {f"NC{letters}": _abi.LAYOUT_NCHW for letters in ("HW", *names)}
    | {f"N{letters}C": _abi.LAYOUT_NHWC for letters in ("HW", *names)}
    for axes, names in ((1, ["W", "L"]), (2, []), (3, ["DHW"]))
}
_PLAIN, _MOST_KEPT = {int, str, type(None)}, 256
_built: dict[tuple[Any, ...], _abi.ConvOptions] = {}


def _choice(name: str, value: object, choices: dict[Any, int]) -> int:
    if value is None and None in choices:
        return choices[None]
    if not isinstance(value, str):
        raise _arguments.wrong_type(name, value, f"one of {[*choices]}")
    for spelling in value, value.strip().lower(), value.strip().upper():
        if spelling in choices:
            return choices[spelling]
    raise ArgumentError(f"{name} is {value!r}, but must be one of {[*choices]}")


def _by_axis(name: str, value: object, axes: int) -> tuple[Any, ...]:
    items = _arguments.listed(value)
    if len(items) not in (1, axes):
        each = "" if axes == 1 else f", or one for each of the {axes} spatial axes"
        raise ArgumentError(f"{name} is {value!r}, but must be one value{each}")
    return items * (axes // len(items))


def _integers(name: str, value: object, axes: int) -> tuple[int, ...]:
    return tuple(_arguments.integer(name, item) for item in _by_axis(name, value, axes))


def _before_and_after(padding: object, axes: int) -> tuple[tuple[int, ...], ...]:
    items = _arguments.listed(padding)
    is_lone_pair = axes == 1 and len(items) == 2
    pairs = [
        _arguments.listed(item)
        for item in ([items] if is_lone_pair else _by_axis("padding", padding, axes))
    ]
    if any(len(pair) not in (1, 2) for pair in pairs):
        raise ArgumentError(
            f"padding is {padding!r}, but each axis takes an int or (before, after)"
        )
    return tuple(
        tuple(_arguments.integer("padding", pair[end]) for pair in pairs) for end in (0, -1)
    )


def _build(
    axes: int,
    stride: Shape,
    padding: Padding,
    dilation: Shape,
    groups: int,
    layout: str,
    activation: str | None = None,
    precision: str = "default",
    output_padding: Shape = 0,
) -> _abi.ConvOptions:
    is_named = isinstance(padding, str)
    return _abi.ConvOptions(
        sizeof(_abi.ConvOptions),
        _integers("stride", stride, axes),
        _integers("dilation", dilation, axes),
        *_before_and_after(0 if is_named else padding, axes),
        _integers("output_padding", output_padding, axes),
        _arguments.integer("groups", groups),
        _choice("padding", padding, _PADDINGS) if is_named else _abi.PADDING_EXPLICIT,
        _choice("layout", layout, _LAYOUTS[axes]),
        _choice("activation", activation, _ACTIVATIONS),
        _choice("precision", precision, PRECISIONS),
    )


def build(filter_ndim: int, axes: int | None, *arguments: Any) -> _abi.ConvOptions:
    """Takes `_build`'s arguments. `axes` is how many the caller convolves over, or None for any."""
    found = filter_ndim - 2
    if found not in _LAYOUTS or axes not in (None, found):
        wanted = f"{axes + 2} for a {axes}-D convolution" if axes else "3 to 5"
        raise ShapeError(f"the filter has {filter_ndim} dimensions, but must have {wanted}")
    # Building takes longer than a small convolution. Only values that cannot change are kept.
    if not _PLAIN.issuperset(map(type, arguments)):
        return _build(found, *arguments)
    key = found, *arguments
    if (options := _built.get(key)) is None:
        if len(_built) >= _MOST_KEPT:
            _built.clear()
        options = _built[key] = _build(found, *arguments)
    return options
