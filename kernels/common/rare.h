/* The rare elementwise operations, on a float64 or on the bits of a 64-bit integer. */
#ifndef KERNELS_COMMON_RARE_H
#define KERNELS_COMMON_RARE_H

#include <math.h>

#include "kernels/common/element.h"
#include "kernels/common/operations.h"

INLINE double real_sign(double a) {
    return a > 0 ? 1 : a < 0 ? -1 : a;
}

INLINE double log_add_exp(double a, double b) {
    return (a > b ? a : b) + (a == b ? 0.6931471805599453 : log1p(exp(-fabs(a - b))));
}

/* The dtype's next value after `a`, toward `b`. */
INLINE double next_after(mt_dtype dtype, double a, double b) {
    if (dtype == MT_FLOAT64) return nextafter(a, b);
    if (dtype == MT_FLOAT32) return nextafterf((float)a, (float)b);
    if (!(a < b || a > b)) return a == b ? b : a + b;
    uint16_t bits = 0;
#define ROW(constant, name, ...)                                                                   \
    if (dtype == (constant)) bits = name##_from_float((float)(a == 0 ? copysign(0.0, b) : a));
    EACH_HALF_DTYPE(ROW)
#undef ROW
    bits += a == 0 || (b > a) == (a > 0) ? 1 : -1;
#define ROW(constant, name, ...)                                                                   \
    if (dtype == (constant)) return name##_to_float(bits);
    EACH_HALF_DTYPE(ROW)
#undef ROW
    return a;
}

/* These two are Python's % and //: the remainder has the divisor's sign. */
INLINE double real_remainder(double a, double b) {
    const double rest = fmod(a, b);
    return rest == 0 ? copysign(0.0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

INLINE double real_quotient(double a, double b) {
    const double plain = a / b, rest = fmod(a, b);
    if (!(fabs(plain) < INFINITY)) return plain;
    const double whole = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return whole == 0 ? copysign(0.0, plain) : whole;
}

INLINE int64_t integer_sign(mt_dtype dtype, int64_t a) {
    return a < 0 && dtype != MT_UINT64 ? -1 : a != 0;
}

/* A divisor of 0 has been refused, though on a GPU only later. */
INLINE uint64_t integer_quotient(mt_dtype dtype, int64_t a, int64_t b) {
    if (b == 0) return 0;
    if (dtype == MT_UINT64) return WRAPS(a) / WRAPS(b);
    return b == -1 ? 0 - WRAPS(a) : WRAPS(a / b - (a % b != 0 && (a < 0) != (b < 0)));
}

INLINE uint64_t integer_remainder(mt_dtype dtype, int64_t a, int64_t b) {
    return b == 0 ? 0 : WRAPS(a) - integer_quotient(dtype, a, b) * WRAPS(b);
}

INLINE uint64_t shifted_right(mt_dtype dtype, int64_t a, int64_t b) {
    if (dtype == MT_UINT64) return WRAPS(b) < 64 ? WRAPS(a) >> b : 0;
    return WRAPS(a >> (WRAPS(b) < 64 ? b : 63));
}

INLINE double rare_real(operation op, mt_dtype dtype, double a, double b) {
    switch (op) {
#define VALUE(NAME, name, dtypes, cost, formula, ...)                                              \
    case OP_##NAME:                                                                                \
        return formula;
#define GRADIENT(NAME, name, dtypes, cost, formula, integer, saves, gradient)                      \
    case OP_##NAME##_GRADIENT: return gradient;
        EACH_RARE(VALUE)          // NOLINT(bugprone-branch-clone)
        EACH_RARE_UNARY(GRADIENT) // NOLINT(bugprone-branch-clone)
#undef VALUE
#undef GRADIENT
    default: return NAN;
    }
}

INLINE int64_t rare_integer(operation op, mt_dtype dtype, int64_t a, int64_t b) {
    switch (op) {
#define FORMULA(NAME, name, dtypes, cost, real, integer, ...)                                      \
    case OP_##NAME:                                                                                \
        return (int64_t)(integer);
#define VALUE(...) FORMULA(__VA_ARGS__, )
        EACH_RARE(VALUE) // NOLINT(bugprone-branch-clone)
#undef FORMULA
#undef VALUE
    default: return 0;
    }
}

#endif
