/* The jobs that go along lines in order, under jobs.h's rules: sorts, searches and running totals.
 */
#ifndef KERNELS_COMMON_ORDERING_JOBS_H
#define KERNELS_COMMON_ORDERING_JOBS_H

#include "kernels/common/jobs.h"

/* An unsigned number that sorts as the element does. It has 32 bits, or 64 if the dtype does. */
INLINE uint64_t order_key(mt_dtype dtype, const void *data, int64_t index) {
    if (dtype == MT_UINT64 || dtype == MT_UINT32) return (uint64_t)load_integer(dtype, data, index);
    if (dtype == MT_INT64) return (uint64_t)load_integer(dtype, data, index) ^ UINT64_C(1) << 63;
    if (!dtype_is_float(dtype)) return (uint64_t)(load_integer(dtype, data, index) - INT32_MIN);
    if (dtype == MT_FLOAT64) {
        const double value = ((const double *)data)[index] + 0.0; /* which turns -0 into 0 */
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        return value == value ? bits ^ ((0 - (bits >> 63)) | UINT64_C(1) << 63)
                              : UINT64_MAX; // NOLINT
    }
    const float value = load_float(dtype, data, index) + 0.0f;
    const uint32_t bits = float_to_bits(value);
    return value == value ? bits ^ ((0 - (bits >> 31)) | UINT32_C(1) << 31) : UINT32_MAX; // NOLINT
}

/* The positions of the first `kept` of each line, in a stable sort. */
typedef struct {
    int64_t *out;
    const char *in;
    mt_dtype dtype;
    bool descending;
    int64_t length, kept, out_stride, in_stride;
    walk lines;
} sort_job;

/* The walk is over the output, the values, and the starts of their sorted lines. */
typedef struct {
    int64_t *out;
    const char *values, *sorted;
    mt_dtype dtype;
    bool passes_equal;
    int64_t length, stride;
    walk elements;
} search_job;

INLINE int64_t search_position(const search_job *job, mt_dtype dtype, int64_t value, int64_t line) {
    const uint64_t wanted = order_key(dtype, job->values, value);
    int64_t low = 0;
    FOR_ROLLED (int64_t high = job->length; low < high;) {
        const int64_t middle = (low + high) >> 1;
        const uint64_t found = order_key(dtype, job->sorted, line + middle * job->stride);
        const bool is_after = job->passes_equal ? found <= wanted : found < wanted;
        low = is_after ? middle + 1 : low;
        high = is_after ? high : middle;
    }
    return low;
}

/* Running sums or products. The output may be the very same elements as the input. */
typedef struct {
    char *out;
    const char *in;
    mt_dtype out_dtype, in_dtype;
    bool multiplies;
    walk_axis along;
    walk lines;
} scan_job;

INLINE mt_dtype scan_dtype(const scan_job *job) {
    return dtype_is_float(job->in_dtype) ? MT_FLOAT64 : MT_INT64;
}

#endif
