/* One instruction set's kernels. Compiled for each of them, with REAL_BITS 32. */
#include "kernels/cpu/elementwise/cast.h"
#include "kernels/cpu/elementwise/digest.h"
#include "kernels/cpu/elementwise/integers.h"
#include "kernels/cpu/elementwise/reduce_integers.h"

#define QUOTE(x) #x
#define NAME_OF(x) QUOTE(x)

extern const real_kernels JOIN(float32_kernels_, ISA), JOIN(float64_kernels_, ISA);

const isa_kernels JOIN(kernels_, ISA) = {
    .name = NAME_OF(ISA),
    .float32 = &JOIN(float32_kernels_, ISA),
    .float64 = &JOIN(float64_kernels_, ISA),
    .plain = plain_elementwise,
    .reduce_integers = {integer_runs, integer_rows},
    .find = find,
    .update_argmax = update_argmax,
    .cast = cast,
    .digest = digest_run,
};
