/* Reading, writing and converting one element of any dtype: the definition of a cast. */
#ifndef KERNELS_COMMON_ELEMENT_H
#define KERNELS_COMMON_ELEMENT_H

#include "kernels/common/dtypes.h"
#include "kernels/common/half.h"

/* For dtypes that accumulate in float32. */
INLINE float load_float(mt_dtype dtype, const void *data, int64_t index) {
#define ROW(constant, name, Element, ...)                                                          \
    if (dtype == (constant)) return name##_to_float(((const Element *)data)[index]);
    EACH_HALF_DTYPE(ROW)
#undef ROW
    return ((const float *)data)[index];
}

INLINE void store_float(mt_dtype dtype, void *data, int64_t index, float value) {
#define ROW(constant, name, Element, ...)                                                          \
    if (dtype == (constant)) ((Element *)data)[index] = name##_from_float(value);
    EACH_HALF_DTYPE(ROW)
#undef ROW
    if (dtype == MT_FLOAT32) ((float *)data)[index] = value;
}

/* For floating-point dtypes. */
INLINE double load_double(mt_dtype dtype, const void *data, int64_t index) {
    return dtype == MT_FLOAT64 ? ((const double *)data)[index] : load_float(dtype, data, index);
}

/* For integer dtypes and bool. A uint64 keeps its bits. */
INLINE int64_t load_integer(mt_dtype dtype, const void *data, int64_t index) {
#define ROW(constant, name, Element, ...)                                                          \
    if (dtype == (constant)) return (int64_t)((const Element *)data)[index];
    EACH_INTEGER_DTYPE(ROW)
#undef ROW
    return ((const uint8_t *)data)[index] != 0;
}

#define LOWEST(Integer) ((Integer)((uint64_t)((Integer)-1 < 1) << (8 * sizeof(Integer) - 1)))
#define HIGHEST(Integer) ((Integer)~LOWEST(Integer))

/* Limits a float or a double to [low, high], without a branch. NaN gives 0. */
#define CLAMP(value, low, high)                                                                    \
    ((value) > (low) ? ((value) < (high) ? (value) : (high)) : (value) <= (low) ? (low) : 0)

/* If a Real is too narrow to hold HIGHEST, it clamps to the Real below, and the bits that this
 * lacks are added after. `ulp` is the distance from 1 to the Real below that. */
#define SATURATE(Integer, Real, ulp, value)                                                        \
    (sizeof(Integer) < sizeof(Real)                                                                \
         ? (Integer)CLAMP(value, (Real)LOWEST(Integer), (Real)HIGHEST(Integer))                    \
         : (Integer)((Integer)CLAMP(value, (Real)LOWEST(Integer),                                  \
                                    (Real)HIGHEST(Integer) * (1 - (ulp))) |                        \
                     ((value) >= (Real)HIGHEST(Integer) ? HIGHEST(Integer) : 0)))

INLINE void store_double(mt_dtype dtype, void *data, int64_t index, double value) {
#define ROW(constant, name, Element, ...)                                                          \
    if (dtype == (constant)) ((Element *)data)[index] = SATURATE(Element, double, 0x1p-53, value);
    EACH_INTEGER_DTYPE(ROW)
#undef ROW
    if (dtype == MT_BOOL) ((uint8_t *)data)[index] = value != 0;
    if (dtype == MT_FLOAT64) ((double *)data)[index] = value;
    if (dtype == MT_FLOAT32) ((float *)data)[index] = (float)value;
    if (dtype_is_half(dtype)) store_float(dtype, data, index, float_round_to_odd(value));
}

INLINE void store_integer(mt_dtype dtype, void *data, int64_t index, int64_t value) {
#define ROW(constant, name, Element, ...)                                                          \
    if (dtype == (constant)) ((Element *)data)[index] = (Element)value;
    EACH_REAL_DTYPE(ROW)
    EACH_INTEGER_DTYPE(ROW)
#undef ROW
    if (dtype == MT_BOOL) ((uint8_t *)data)[index] = value != 0;
    if (dtype_is_half(dtype))
        store_float(dtype, data, index, float_round_to_odd(double_round_to_odd(value)));
}

/* A uint64, to a floating-point dtype. */
INLINE void store_unsigned(mt_dtype dtype, void *data, int64_t index, uint64_t value) {
    if (dtype == MT_FLOAT64)
        ((double *)data)[index] = (double)value;
    else if (dtype == MT_FLOAT32)
        ((float *)data)[index] = (float)value;
    else /* halving rounds to odd too */
        store_double(dtype, data, index,
                     value >> 63 ? 2 * double_round_to_odd((int64_t)(value >> 1 | (value & 1)))
                                 : double_round_to_odd((int64_t)value));
}

/* As store_double, but in lanes half as wide, for dtypes of up to four bytes. */
INLINE void store_narrowly(mt_dtype dtype, void *data, int64_t index, float value) {
#define ROW(constant, name, Element, ...)                                                          \
    if (dtype == (constant) && sizeof(Element) <= sizeof(float))                                   \
        ((Element *)data)[index] = SATURATE(Element, float, 0x1p-24f, value);
    EACH_INTEGER_DTYPE(ROW)
#undef ROW
    if (dtype == MT_BOOL) ((uint8_t *)data)[index] = value != 0;
    store_float(dtype, data, index, value);
}

INLINE void cast_element(mt_dtype to_dtype, void *to, int64_t to_index, mt_dtype from_dtype,
                         const void *from, int64_t from_index) {
    if (from_dtype == MT_UINT64 && dtype_is_float(to_dtype))
        store_unsigned(to_dtype, to, to_index, ((const uint64_t *)from)[from_index]);
    else if (!dtype_is_float(from_dtype))
        store_integer(to_dtype, to, to_index, load_integer(from_dtype, from, from_index));
    else if (from_dtype != MT_FLOAT64 && dtype_size(to_dtype) < 8)
        store_narrowly(to_dtype, to, to_index, load_float(from_dtype, from, from_index));
    else
        store_double(to_dtype, to, to_index, load_double(from_dtype, from, from_index));
}

#endif
