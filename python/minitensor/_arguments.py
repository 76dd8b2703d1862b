"""Checks Python values on their way into C. ctypes itself would cut a large integer silently."""

from __future__ import annotations

import operator
from ctypes import Array, c_int32, c_int64

from . import _abi
from ._errors import ArgumentError, DTypeError, GradientError, ShapeError
from ._library import c

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ._types import Shape

INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1


def wrong_type(name: str, value: object, wanted: str) -> DTypeError:
    return DTypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def integer(name: str, value: Any, low: int = INT64_MIN, high: int = INT64_MAX) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise wrong_type(name, value, "an integer") from None
    if not low <= number <= high:
        raise ArgumentError(f"{name} is {number}, which is outside {low} to {high}")
    return number


def int32(name: str, value: object) -> int:
    return integer(name, value, -(2**31), 2**31 - 1)


def flag(name: str, value: Any) -> bool:
    """bool() would take a string that was meant for the next argument."""
    if isinstance(value, str) or value not in (False, True):
        raise wrong_type(name, value, "True or False")
    return bool(value)


def real(name: str, value: Any) -> float:
    if not hasattr(value, "__float__"):  # float() would also read text
        raise wrong_type(name, value, "a number")
    if getattr(value, "requires_grad", False) and c.mt_is_recording():
        raise GradientError(
            f"{name} is taken as a plain number, which would drop its gradient; pass float({name})"
        )
    try:
        return float(value)
    except OverflowError:
        raise ArgumentError(f"{name} is too large for float64") from None


def text(name: str, value: object) -> bytes:
    if not isinstance(value, str):
        raise wrong_type(name, value, "a string")
    return value.replace("\0", "\\0").encode(errors="backslashreplace")


def listed(value: Any) -> tuple[Any, ...]:
    """A sequence's items, or a lone value as one item."""
    try:
        return (value,) if type(value) is int else tuple(value)
    except TypeError:
        return (value,)


def sizes(shape: Shape) -> tuple[int, Array[c_int64]]:
    """A count and an array, as C takes a shape."""
    items = [integer("a size", size) for size in listed(shape)]
    return len(items), (c_int64 * len(items))(*items)


def axes(axis: Shape) -> tuple[int, Array[c_int32]]:
    items = [int32("an axis", each) for each in listed(axis)]
    return len(items), (c_int32 * len(items))(*items)


def axis_of(shape: tuple[int, ...], axis: object, added: int = 0) -> int:
    """From the start, among the axes of `shape` and so many more."""
    number, ndim = int32("axis", axis), len(shape) + added
    if not -ndim <= number < ndim:
        raise ShapeError(f"axis {number} is out of range for shape {shape}")
    return number % ndim


def axes_of(shape: tuple[int, ...], given: object, added: int = 0) -> list[int]:
    """The same for one or several. None is all."""
    found = [
        axis_of(shape, each, added)
        for each in (range(len(shape)) if given is None else listed(given))
    ]
    if len(set(found)) < len(found):
        raise ShapeError(f"an axis is repeated in {given}")
    return found


def copy_mode(copy: bool | None) -> int:
    return _abi.COPY_IF_NEEDED if copy is None else _abi.COPY_ALWAYS if copy else _abi.COPY_NEVER


def spread(arguments: tuple[Any, ...]) -> Any:
    """What both f(2, 3) and f((2, 3)) mean."""
    return arguments[0] if len(arguments) == 1 else arguments
