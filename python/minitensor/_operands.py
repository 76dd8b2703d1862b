"""What the operands of an elementwise operation become: tensors, numbers or lists."""

from __future__ import annotations

from . import _arguments, _calls, _conversion, _dtypes, _promotion
from ._library import c
from ._tensor import Tensor

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ._dtypes import DType

# The C functions that only floats have, those that compute, and those that select. Others compare.
_REAL = {f"mt_{name}" for name in "divide prelu atan2 hypot logaddexp copysign nextafter".split()}
_ARITHMETIC = {
    *_REAL,
    *(f"mt_{name}" for name in "add subtract multiply pow floor_divide remainder".split()),
    *(f"mt_bitwise_{name}" for name in "and or xor left_shift right_shift".split()),
}
_CHOICES = {"mt_maximum", "mt_minimum", "mt_where"}
_NOT_COMPARISONS = _ARITHMETIC | _CHOICES


def _promoted(dtype: DType, other: DType, name: str) -> DType:
    """For integers or bools, beside Python's numbers that would be `other` on their own."""
    if other.is_floating_point and name not in _NOT_COMPARISONS:
        return _dtypes.float64  # float32 could make unequal integers equal
    return _promotion.with_number(dtype, other)


def _holds(dtype: DType, value: float) -> bool:
    whole = isinstance(value, int) or value.is_integer()
    return whole and int(value) in dtype._values


def _with_scalar(t: Tensor, value: float, name: str) -> tuple[Tensor, Tensor]:
    dtype, compares = t.dtype, name not in _NOT_COMPARISONS
    if not dtype.is_floating_point and not (compares and _holds(dtype, value)):
        if compares and (value < dtype._values[0] or value > dtype._values[-1]):
            value = float("inf" if value > 0 else "-inf")  # rounding could bring it into range
        dtype = _promoted(dtype, _dtypes.default_for({type(value)}), name)
        t = t.astype(dtype, copy=False)
    if name in _ARITHMETIC:  # a double would round a large integer once too often
        is_exact = dtype.is_floating_point and (isinstance(value, float) or abs(value) <= 2**53)
    else:  # `t == 0.1` is true of the dtype's nearest, unless the dtype has none that is near
        is_exact = (
            dtype is _dtypes.float16 and name not in _CHOICES and not 2**-14 <= abs(value) <= 65504
        )
    # A GPU takes these as arguments, so they also serve wherever the dtype's own would be the same.
    if dtype._is_half:
        is_exact |= name in _ARITHMETIC or (value == 0 and name not in _CHOICES)
    else:
        is_exact |= isinstance(value, float) or abs(value) <= 2**53
    if is_exact:
        return t, _calls.make(c.mt_scalar, t, _arguments.real("the value", value))
    return t, _calls.filled(c.mt_tensor_device(t), dtype._number, 0, None, value)


def _with_list(t: Tensor, values: object, name: str) -> tuple[Tensor, Tensor]:
    if not t.dtype.is_floating_point and (alone := _conversion.asarray(values, device="cpu")).size:
        t = t.astype(_promoted(t.dtype, alone.dtype, name), copy=False)
    return t, _calls.beside(t, values)


def _computed_in(first: DType, second: DType, name: str) -> DType:
    """For two tensors. It is their result's dtype, unless that would spoil an integer operand."""
    dtype = _promotion.common((first, second))
    if not dtype.is_floating_point:
        return _dtypes.float32 if name in _REAL else dtype
    if name in _CHOICES or all(
        each.is_floating_point or each.itemsize == 1 for each in (first, second)
    ):
        return dtype
    if name in _ARITHMETIC:
        return _promotion.common((dtype, _dtypes.float32))
    return _dtypes.float64


def _with_tensor(t: Tensor, other: Tensor, name: str) -> tuple[Tensor, Tensor]:
    dtype = _computed_in(t.dtype, other.dtype, name)
    return t.astype(dtype, copy=False), other.astype(dtype, copy=False)


def pair(name: str, x1: object, x2: object) -> tuple[Tensor, Tensor]:
    """The operands of that C function. One may be a number or a list."""
    swaps = not isinstance(x1, Tensor) and (
        isinstance(x1, _calls.LISTS) or _calls.number(x1) is not None
    )
    t, other = (_calls.tensor(x2, "x2"), x1) if swaps else (_calls.tensor(x1, "x1"), x2)
    if name in _REAL and not _is_array(other):
        t = _promotion.real(t)
    if isinstance(other, _calls.LISTS):
        both = _with_list(t, other, name)
    elif (value := _calls.number(other)) is not None:
        both = _with_scalar(t, value, name)
    else:
        both = _with_tensor(t, _calls.tensor(other, "an operand"), name)
    return (both[1], both[0]) if swaps else both


def comparable(x1: object, x2: object) -> tuple[Tensor, Tensor]:
    """Operands that compare as they would by `<`, and have one dtype."""
    first, second = pair("mt_less", x1, x2)
    dtype = _promotion.common((first.dtype, second.dtype))
    return first.astype(dtype, copy=False), second.astype(dtype, copy=False)


def _is_array(operand: object) -> bool:
    return not isinstance(operand, _calls.LISTS) and _calls.number(operand) is None


def _rounded(function: Any, wide: Iterable[Tensor], dtype: DType, out: Tensor | None) -> Tensor:
    """As with a number, a half type is rounded only at the end."""
    return _calls.make(function, *wide).astype(dtype, out=out)


def _of_tensors(function: Any, x1: Tensor, x2: Tensor, out: Tensor | None) -> Tensor:
    name, first, second = function.__name__, x1.dtype, x2.dtype
    if first is second and (first.is_floating_point or name not in _REAL):
        return _calls.run(function, out, x1, x2)
    both, dtype = _with_tensor(x1, x2, name), _promotion.common((first, second))
    if name in _ARITHMETIC and dtype.is_floating_point and dtype is not both[0].dtype:
        return _rounded(function, both, dtype, out)
    return _calls.run(function, out, *both)


def apply(function: Any, x1: object, x2: object, out: Tensor | None = None) -> Tensor:
    if isinstance(x1, Tensor) and isinstance(x2, Tensor):
        return _of_tensors(function, x1, x2, out)
    if _is_array(x2) and _is_array(x1):
        return _of_tensors(function, _calls.tensor(x1, "x1"), _calls.tensor(x2, "an operand"), out)
    name = function.__name__
    first, second = pair(name, x1, x2)
    has_list = isinstance(x1, _calls.LISTS) or isinstance(x2, _calls.LISTS)
    if not (has_list and name in _ARITHMETIC and first.dtype._is_half):
        return _calls.run(function, out, first, second)
    wide = (_conversion.asarray(x, dtype=_dtypes.float32, device=first.device) for x in (x1, x2))
    return _rounded(function, wide, first.dtype, out)
