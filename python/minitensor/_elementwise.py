"""Elementwise operations, from their table in C. `make generate` writes this file."""

from __future__ import annotations

from . import _calls, _operands, _promotion
from ._library import c

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._tensor import Tensor
    from ._types import Array, Operand


def negative(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """-x. Bools are refused."""
    return _calls.run(c.mt_negative, out, _calls.tensor(x))


def abs(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """|x|"""
    return _calls.run(c.mt_abs, out, _calls.tensor(x))


def relu(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """max(x, 0), keeping NaN."""
    return _calls.run(c.mt_relu, out, _calls.tensor(x))


def sqrt(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """√x, rounded correctly."""
    return _calls.run(c.mt_sqrt, out, _promotion.real(_calls.tensor(x)))


def exp(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """e^x, within 1.5 units in the last place."""
    return _calls.run(c.mt_exp, out, _promotion.real(_calls.tensor(x)))


def log(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """ln x, within 1.5 units in the last place."""
    return _calls.run(c.mt_log, out, _promotion.real(_calls.tensor(x)))


def tanh(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """tanh x, within 3 units in the last place."""
    return _calls.run(c.mt_tanh, out, _promotion.real(_calls.tensor(x)))


def sigmoid(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """1 / (1 + e^-x), within 3 units in the last place."""
    return _calls.run(c.mt_sigmoid, out, _promotion.real(_calls.tensor(x)))


def silu(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """x · sigmoid(x), within 4 units in the last place."""
    return _calls.run(c.mt_silu, out, _promotion.real(_calls.tensor(x)))


def erf(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """The error function, within 2 units in the last place."""
    return _calls.run(c.mt_erf, out, _promotion.real(_calls.tensor(x)))


def relu6(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """x, limited to 0 to 6."""
    return _calls.run(c.mt_relu6, out, _promotion.real(_calls.tensor(x)))


def hardsigmoid(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """relu6(x + 3) / 6"""
    return _calls.run(c.mt_hardsigmoid, out, _promotion.real(_calls.tensor(x)))


def hardswish(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """x · hardsigmoid(x)"""
    return _calls.run(c.mt_hardswish, out, _promotion.real(_calls.tensor(x)))


def mish(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """x · tanh(softplus(x))"""
    return _calls.run(c.mt_mish, out, _promotion.real(_calls.tensor(x)))


def sin(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """sin x"""
    return _calls.run(c.mt_sin, out, _promotion.real(_calls.tensor(x)))


def cos(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """cos x"""
    return _calls.run(c.mt_cos, out, _promotion.real(_calls.tensor(x)))


def tan(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """tan x"""
    return _calls.run(c.mt_tan, out, _promotion.real(_calls.tensor(x)))


def asin(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """The inverse of sin."""
    return _calls.run(c.mt_asin, out, _promotion.real(_calls.tensor(x)))


def acos(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """The inverse of cos."""
    return _calls.run(c.mt_acos, out, _promotion.real(_calls.tensor(x)))


def atan(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """The inverse of tan."""
    return _calls.run(c.mt_atan, out, _promotion.real(_calls.tensor(x)))


def sinh(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """sinh x"""
    return _calls.run(c.mt_sinh, out, _promotion.real(_calls.tensor(x)))


def cosh(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """cosh x"""
    return _calls.run(c.mt_cosh, out, _promotion.real(_calls.tensor(x)))


def asinh(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """The inverse of sinh."""
    return _calls.run(c.mt_asinh, out, _promotion.real(_calls.tensor(x)))


def acosh(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """The inverse of cosh."""
    return _calls.run(c.mt_acosh, out, _promotion.real(_calls.tensor(x)))


def atanh(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """The inverse of tanh."""
    return _calls.run(c.mt_atanh, out, _promotion.real(_calls.tensor(x)))


def expm1(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """e^x - 1, which stays accurate near 0."""
    return _calls.run(c.mt_expm1, out, _promotion.real(_calls.tensor(x)))


def log1p(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """ln(1 + x), which stays accurate near 0."""
    return _calls.run(c.mt_log1p, out, _promotion.real(_calls.tensor(x)))


def log2(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 2."""
    return _calls.run(c.mt_log2, out, _promotion.real(_calls.tensor(x)))


def log10(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """The logarithm to base 10."""
    return _calls.run(c.mt_log10, out, _promotion.real(_calls.tensor(x)))


def floor(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """x rounded down."""
    return _calls.run(c.mt_floor, out, _calls.tensor(x))


def ceil(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """x rounded up."""
    return _calls.run(c.mt_ceil, out, _calls.tensor(x))


def trunc(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """x rounded toward 0."""
    return _calls.run(c.mt_trunc, out, _calls.tensor(x))


def round(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """x rounded to the nearest whole number, with ties to the even one."""
    return _calls.run(c.mt_round, out, _calls.tensor(x))


def sign(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """-1, 0 or 1 as x is, keeping NaN. Bools are refused."""
    return _calls.run(c.mt_sign, out, _calls.tensor(x))


def bitwise_invert(x: Array, /, *, out: Tensor | None = None) -> Tensor:
    """~x"""
    return _calls.run(c.mt_bitwise_invert, out, _calls.tensor(x))


def add(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 + x2, which for bools is "or"."""
    return _operands.apply(c.mt_add, x1, x2, out)


def subtract(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 - x2. Bools are refused."""
    return _operands.apply(c.mt_subtract, x1, x2, out)


def multiply(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 · x2, which for bools is "and"."""
    return _operands.apply(c.mt_multiply, x1, x2, out)


def divide(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 / x2, rounded correctly."""
    return _operands.apply(c.mt_divide, x1, x2, out)


def pow(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 to the power x2, as C's pow, within 1 unit in the last place. Bools are refused.
    Integers refuse a negative exponent: on a GPU, at the next wait, unless it is from mt_scalar."""
    return _operands.apply(c.mt_pow, x1, x2, out)


def maximum(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """The larger of each pair, or NaN if either is."""
    return _operands.apply(c.mt_maximum, x1, x2, out)


def minimum(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """The smaller of each pair, or NaN if either is."""
    return _operands.apply(c.mt_minimum, x1, x2, out)


def atan2(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """The angle of the point (x2, x1), from -π to π."""
    return _operands.apply(c.mt_atan2, x1, x2, out)


def hypot(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """√(x1² + x2²), without overflow."""
    return _operands.apply(c.mt_hypot, x1, x2, out)


def logaddexp(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """ln(e^x1 + e^x2), without overflow."""
    return _operands.apply(c.mt_logaddexp, x1, x2, out)


def copysign(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 with the sign of x2."""
    return _operands.apply(c.mt_copysign, x1, x2, out)


def nextafter(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """The dtype's next value after x1, toward x2."""
    return _operands.apply(c.mt_nextafter, x1, x2, out)


def floor_divide(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 / x2 rounded down. Bools are refused, and so is an integer divisor of 0: on a GPU, at the
    next wait."""
    return _operands.apply(c.mt_floor_divide, x1, x2, out)


def remainder(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """What that leaves of x1. It has the sign of x2, as in Python."""
    return _operands.apply(c.mt_remainder, x1, x2, out)


def bitwise_and(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 & x2"""
    return _operands.apply(c.mt_bitwise_and, x1, x2, out)


def bitwise_or(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 | x2"""
    return _operands.apply(c.mt_bitwise_or, x1, x2, out)


def bitwise_xor(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 ^ x2"""
    return _operands.apply(c.mt_bitwise_xor, x1, x2, out)


def bitwise_left_shift(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 << x2. A count that is negative or too large shifts all the bits out."""
    return _operands.apply(c.mt_bitwise_left_shift, x1, x2, out)


def bitwise_right_shift(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 >> x2, likewise. It keeps the sign."""
    return _operands.apply(c.mt_bitwise_right_shift, x1, x2, out)


def equal(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 == x2"""
    return _operands.apply(c.mt_equal, x1, x2, out)


def not_equal(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 != x2"""
    return _operands.apply(c.mt_not_equal, x1, x2, out)


def less(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 < x2"""
    return _operands.apply(c.mt_less, x1, x2, out)


def less_equal(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 <= x2"""
    return _operands.apply(c.mt_less_equal, x1, x2, out)


def greater(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 > x2"""
    return _operands.apply(c.mt_greater, x1, x2, out)


def greater_equal(x1: Operand, x2: Operand, /, *, out: Tensor | None = None) -> Tensor:
    """x1 >= x2"""
    return _operands.apply(c.mt_greater_equal, x1, x2, out)
