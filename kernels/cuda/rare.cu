/* The rare elementwise operations, of any dtype. A scalar operand is a float64 or an int64. */
#include "kernels/common/rare.h"
#include "kernels/cuda/map.h"

INLINE void rare_elementwise(const map_arguments &all) {
    const map_span<1> span(all);
    if (span.count == 0) return;
    const mt_dtype dtype = all.out_dtype;
    double reals[3] = {};
    int64_t integers[3] = {};
    FOR_UNROLLED (int k = 1; k < 3; k++) {
        const map_operand &in = all.operands[k];
        if (!in.data)
            reals[k] = value_in<double>(in), integers[k] = value_in<int64_t>(in);
        else if (dtype_is_float(dtype))
            reals[k] = load_double(dtype, in.data, (int32_t)locate(in.at, span.first));
        else
            integers[k] = load_integer(dtype, in.data, (int32_t)locate(in.at, span.first));
    }
    const map_operand &out = all.operands[0];
    const int32_t at = (int32_t)locate(out.at, span.first);
    if (dtype_is_float(dtype))
        store_double(dtype, out.data, at, rare_real(all.op, dtype, reals[1], reals[2]));
    else
        store_integer(dtype, out.data, at, rare_integer(all.op, dtype, integers[1], integers[2]));
}
