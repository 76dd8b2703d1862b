"""A tensor's operators. On small tensors their time is all Python's, so they take short cuts."""

from __future__ import annotations

from ctypes import byref, c_double

from . import _abi, _dtypes
from ._capsules import Handle, destructor, own
from ._library import c, failure

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from . import _calls, _matmul, _operands
    from ._tensor import Tensor
    from ._types import Array

    Method = Callable[[Any, Any], Tensor]

# `c[name]` is a function without argtypes, whose conversions would take a quarter of the time.
_matmul_in_c = c["mt_matmul"]
_new = object.__new__
_FOR_BOOLS = {"bitwise_and": "minimum", "bitwise_or": "maximum", "bitwise_xor": "not_equal"}


def _apply(
    name: str, t: Tensor, other: Any, reflected: bool = False, out: Tensor | None = None
) -> Tensor:
    if not _calls.is_operand(other):
        return NotImplemented  # type: ignore[no-any-return]
    if t.dtype is getattr(other, "dtype", None) is _dtypes.bool_:
        name = _FOR_BOOLS.get(name, name)  # these have vector code
    x1, x2 = (other, t) if reflected else (t, other)
    return _operands.apply(getattr(c, f"mt_{name}"), x1, x2, out)


def _forward(name: str, reflected: bool = False) -> Method:
    """Floats beside their own dtype or a Python float go straight to C, as in `_calls.make`."""
    function = c[f"mt_{name}"]
    with_scalar = c[f"mt_{name}_scalar"] if f"mt_{name}_scalar" in _abi.FUNCTIONS else None

    def operator(self: Any, other: Any) -> Tensor:
        ours, kind = self._as_parameter_, type(self)
        dtype = ours.dtype or ours.learn_dtype()
        if type(other) is float and with_scalar and dtype.is_floating_point:
            called, theirs = with_scalar, c_double(other)
        elif type(other) is kind and not reflected and dtype.is_floating_point:
            called, theirs = function, other._as_parameter_
            if dtype is not (theirs.dtype or theirs.learn_dtype()):
                return _apply(name, self, other)
        else:
            return _apply(name, self, other, reflected)
        result: Tensor = _new(kind)
        result._as_parameter_ = handle = Handle()
        handle.dtype = dtype if with_scalar else None
        handle.owner = own(place := byref(handle), None, destructor)
        if status := called(ours, theirs, place):
            raise failure(status)
        return result

    return operator


def _reflected(name: str) -> Method:
    if name in ("add", "multiply"):
        return _forward(name, reflected=True)
    return lambda self, other: _apply(name, self, other, reflected=True)


def _in_place(name: str) -> Method:
    return lambda self, other: _apply(name, self, other, out=self)


def _all_three(name: str) -> tuple[Method, Method, Method]:
    return _forward(name), _reflected(name), _in_place(name)


class Operators:
    """The base of Tensor."""

    __slots__ = ("_as_parameter_",)
    _as_parameter_: Handle

    __add__, __radd__, __iadd__ = _all_three("add")
    __sub__, __rsub__, __isub__ = _all_three("subtract")
    __mul__, __rmul__, __imul__ = _all_three("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _all_three("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _all_three("floor_divide")
    __mod__, __rmod__, __imod__ = _all_three("remainder")
    __pow__, __rpow__, __ipow__ = _all_three("pow")
    __and__, __rand__, __iand__ = _all_three("bitwise_and")
    __or__, __ror__, __ior__ = _all_three("bitwise_or")
    __xor__, __rxor__, __ixor__ = _all_three("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _all_three("bitwise_left_shift")
    __rshift__, __rrshift__, __irshift__ = _all_three("bitwise_right_shift")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __eq__: Method = _forward("equal")  # type: ignore[assignment]
    __ne__: Method = _forward("not_equal")  # type: ignore[assignment]
    __hash__ = object.__hash__

    def __matmul__(self: Any, other: Array) -> Tensor:
        if not isinstance(other, Operators):
            return _matmul.matmul(self, other) if _calls.is_operand(other) else NotImplemented
        ours, theirs = self._as_parameter_, other._as_parameter_
        dtype = ours.dtype or ours.learn_dtype()
        if dtype is not (theirs.dtype or theirs.learn_dtype()) or not dtype.is_floating_point:
            return _matmul.matmul(self, other)
        return _calls.make(_matmul_in_c, ours, theirs, None)

    def __rmatmul__(self: Any, other: Array) -> Tensor:
        return _matmul.matmul(other, self) if _calls.is_operand(other) else NotImplemented

    def __imatmul__(self: Any, other: Array) -> Tensor:
        return _matmul.matmul(self, other, out=self)

    def __neg__(self) -> Tensor:
        return _calls.make(c.mt_negative, self)

    def __pos__(self) -> Tensor:
        return _calls.make(c.mt_copy, self)

    def __abs__(self) -> Tensor:
        return _calls.make(c.mt_abs, self)

    def __invert__(self: Any) -> Tensor:
        if self.dtype is _dtypes.bool_:
            return _apply("equal", self, False)
        return _calls.make(c.mt_bitwise_invert, self)


def finish_importing() -> None:
    """These modules need Tensor, which needs this one."""
    global _calls, _matmul, _operands
    from . import _calls, _matmul, _operands
