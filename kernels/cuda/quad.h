/* For kernels in which the half types share the code of float32, to keep the module small. */
#ifndef KERNELS_CUDA_QUAD_H
#define KERNELS_CUDA_QUAD_H

#include "kernels/cuda/pack.h"

template <typename Value> using quad = pack<Value, 4>;

template <typename Value> INLINE Value load_value(mt_dtype dtype, const char *data, int64_t at) {
    if constexpr (sizeof(Value) == sizeof(double))
        return ((const double *)data)[at];
    else
        return load_float(dtype, data, at);
}

template <typename Value>
INLINE void store_value(mt_dtype dtype, char *data, int64_t at, Value value) {
    if constexpr (sizeof(Value) == sizeof(double))
        ((double *)data)[at] = value;
    else
        store_float(dtype, data, at, value);
}

/* The first `count` elements, and zeros after them. */
template <typename Value>
INLINE quad<Value> load_quad(mt_dtype dtype, const char *data, int64_t at, int count) {
    if constexpr (sizeof(Value) == sizeof(float)) {
        if (dtype != MT_FLOAT32) {
            const quad<uint16_t> halves = load_pack<4>((const uint16_t *)data + at, count);
            return dtype == MT_FLOAT16 ? widened<MT_FLOAT16>(halves) : widened<MT_BFLOAT16>(halves);
        }
    }
    return load_pack<4>((const Value *)data + at, count);
}

template <typename Value>
INLINE void store_quad(mt_dtype dtype, char *data, int64_t at, int count, quad<Value> values) {
    if constexpr (sizeof(Value) == sizeof(float)) {
        if (dtype != MT_FLOAT32) {
            store_pack((uint16_t *)data + at,
                       dtype == MT_FLOAT16 ? narrowed<MT_FLOAT16>(values)
                                           : narrowed<MT_BFLOAT16>(values),
                       count);
            return;
        }
    }
    store_pack((Value *)data + at, values, count);
}

#endif
