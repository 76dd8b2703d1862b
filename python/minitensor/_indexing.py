"""Basic indexing and assignment through it, and reading rows by a list."""

from __future__ import annotations

import operator

from . import _arranging, _calls, _promotion, _views
from ._arguments import INT64_MAX, INT64_MIN
from ._errors import ArgumentError, DTypeError, IndexingError, ShapeError
from ._library import c, check

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._tensor import Tensor


def _position(index: Any) -> int:
    if type(index) is int:
        return index
    # NumPy gives bools and arrays other meanings, so they must not pass as integers.
    is_plain = getattr(index, "ndim", 0) == 0 and "bool" not in str(getattr(index, "dtype", ""))
    if is_plain and not isinstance(index, bool):
        try:
            return operator.index(index)
        except TypeError:
            pass
    raise IndexingError(
        f"an index must be an integer, a slice, ... or None, not {type(index).__name__}; "
        "an array of integers can only read rows, on its own; `take` reads any axis"
    )


def _bound(value: object, default: int) -> int:
    return default if value is None else min(max(_position(value), INT64_MIN), INT64_MAX)


def _slice(t: Tensor, axis: int, key: slice) -> Tensor:
    step = _bound(key.step, 1)
    first, last = (INT64_MIN, INT64_MAX) if step > 0 else (INT64_MAX, INT64_MIN)
    return _calls.make(c.mt_slice, t, axis, _bound(key.start, first), _bound(key.stop, last), step)


def index(t: Tensor, key: object) -> Tensor:
    keys = key if isinstance(key, tuple) else (key,)
    shape = t.shape
    spare, ellipses = len(shape), 0
    for each in keys:
        spare -= each is not None and each is not ...
        ellipses += each is ...
    if spare < 0:
        raise IndexingError(f"{len(shape) - spare} indices are too many for shape {shape}")
    if ellipses > 1:
        raise IndexingError("an index may have only one ...")

    view, axis, dropped = t, 0, 0
    new_axes: list[int] = []
    for each in keys:
        if each is None:
            new_axes.append(axis - dropped + len(new_axes))
            continue
        if isinstance(each, slice):
            view = _slice(view, axis - dropped, each)
        elif each is not ...:
            position = _position(each)
            if not -shape[axis] <= position < shape[axis]:
                raise IndexingError(
                    f"index {position} is out of range for axis {axis} of shape {shape}"
                )
            view = _calls.make(c.mt_select, view, axis - dropped, position)
            dropped += 1
        axis += spare if each is ... else 1
    if view is not t and not new_axes:
        return view
    sizes = list(view.shape)
    for position in new_axes:
        sizes.insert(position, 1)
    return _views.reshape(view, sizes, copy=False)


def read(t: Tensor, key: Any) -> Tensor:
    """t[key], which may also be a lone list or array of rows."""
    if not isinstance(key, list) and getattr(key, "ndim", 0) == 0:
        return index(t, key)
    try:
        return _arranging.take(t, key, 0)
    except (ShapeError, DTypeError) as error:
        raise IndexingError(str(error).removeprefix("take: ")) from None


def assign(t: Tensor, value: object) -> None:
    """t[...] = value"""
    scalar = _calls.number(value)
    if isinstance(scalar, float) or (scalar is not None and INT64_MIN <= scalar <= INT64_MAX):
        check((c.mt_fill if isinstance(scalar, float) else c.mt_fill_int)(t, scalar))
        return
    source = _calls.beside(t, value)
    while source.ndim > t.ndim and source.shape[0] == 1:
        source = source[0]
    if source.dtype is not t.dtype and _promotion.common((source.dtype, t.dtype)) is t.dtype:
        source = source.astype(t.dtype, copy=False)
    if source.dtype is not t.dtype or source.device != t.device:
        raise (ArgumentError if source.dtype is t.dtype else DTypeError)(
            f"cannot assign {source.dtype} on {source.device} to {t.dtype} on {t.device}; "
            "convert the value with asarray"
        )
    _calls.run(c.mt_copy, t, source)
