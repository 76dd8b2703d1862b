/* The functions of kernels/common, on a "vector" of one `real`. Include it once per precision,
 * after `real` and `vec_bits`. */
typedef real vec;
typedef bool vec_mask;

INLINE vec vec_splat(real x) {
    return x;
}
INLINE vec vec_fma(vec a, vec b, vec c) {
    return REAL_BITS == 32 ? fmaf(a, b, c) : fma(a, b, c);
}
INLINE vec vec_multiply_add(vec a, vec b, vec c) {
    return vec_fma(a, b, c);
}
INLINE vec vec_select(vec_mask mask, vec a, vec b) {
    return mask ? a : b;
}
INLINE bool vec_all(vec_mask mask) {
    return mask;
}
INLINE vec vec_sqrt(vec a) {
    return REAL_BITS == 32 ? sqrtf(a) : sqrt(a);
}
INLINE vec vec_min(vec a, vec b) {
    return a < b ? a : b;
}
INLINE vec vec_max(vec a, vec b) {
    return a > b ? a : b;
}

INLINE vec_bits vec_to_bits(vec v) {
    vec_bits bits;
    memcpy(&bits, &v, sizeof bits);
    return bits;
}

INLINE vec vec_from_bits(vec_bits bits) {
    vec v;
    memcpy(&v, &bits, sizeof v);
    return v;
}

INLINE vec vec_abs(vec v) {
    return vec_from_bits(vec_to_bits(v) & ~(vec_bits)0 >> 1);
}

#include "kernels/common/real.h"

#include "kernels/common/distributions.h"
#include "kernels/common/functions.h"

#include "kernels/common/activations.h"
#include "kernels/common/update.h"

INLINE real activated(mt_activation activation, real x) {
    return vec_activate(activator_of(activation), x);
}

/* CUDA's own, in half the instructions of vec_exp. Its error is up to 2 units in the last place. */
INLINE real exponential(real x) {
    return REAL_BITS == 32 ? expf(x) : exp(x);
}

/* It is long, so a pack's elements share one copy. */
static __device__ __noinline__ real power(real a, real b) {
    return vec_pow(a, b);
}

template <operation op> INLINE real operate(real a, UNUSED real b) {
    if constexpr (op == OP_POW) return b == 2 ? a * a : power(a, b);
#define VALUE(NAME, ...) else if constexpr (op == OP_##NAME) return formula_of_##NAME(a, b);
#define GRADIENT(NAME, ...) VALUE(NAME##_GRADIENT, )
    EACH_HOT(VALUE) // NOLINT(bugprone-branch-clone)
    EACH_HOT_UNARY(GRADIENT)
#undef VALUE
#undef GRADIENT
}
