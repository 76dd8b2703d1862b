/* The rare elementwise operations. lib/cpu/elementwise.c has widened their operands to 64 bits. */
#include "kernels/common/rare.h"
#include "lib/cpu/cpu.h"

void cpu_rare_elementwise(operation op, mt_dtype dtype, const elementwise_rows *r) {
    const int last = operation_inputs(op);
    for (int64_t row = 0; row < r->rows; row++) {
        void *out = r->data[0] + row * r->pitch[0];
        const void *a = r->data[1] + row * r->pitch[1], *b = r->data[last] + row * r->pitch[last];
        if (dtype_is_float(dtype))
            for (int64_t i = 0; i < r->columns; i++)
                ((double *)out)[i] =
                    rare_real(op, dtype, ((const double *)a)[i], ((const double *)b)[i]);
        else
            for (int64_t i = 0; i < r->columns; i++)
                ((int64_t *)out)[i] =
                    rare_integer(op, dtype, ((const int64_t *)a)[i], ((const int64_t *)b)[i]);
    }
}
