/* Interpolation along one axis: the job, and which inputs each output takes with what weights. */
#ifndef KERNELS_COMMON_RESAMPLING_H
#define KERNELS_COMMON_RESAMPLING_H

#include "kernels/common/jobs.h"

/* Output o lies at o · scale + shift of the input. A gradient applies the transposed matrix, so its
 * `out` has `inputs` elements along the axis. It takes float32 and float64. */
typedef struct {
    char *out;
    const char *in;
    mt_dtype dtype;
    mt_interpolation mode;
    bool is_transposed;
    int64_t inputs, outputs, out_stride, in_stride;
    double scale, shift;
    walk lines;
} resample_job;

typedef struct {
    int64_t first, last;
} tap_span;

INLINE int64_t clamp_tap(const resample_job *job, int64_t tap) {
    return maximum(minimum(tap, job->inputs - 1), 0);
}

/* PyTorch finds a nearest pixel in float32, which decides ties. */
INLINE double source_of_output(const resample_job *job, int64_t output) {
    const double at = (double)output;
    if (job->mode == MT_INTERPOLATION_NEAREST) return floorf((float)at * (float)job->scale);
    if (job->mode == MT_INTERPOLATION_NEAREST_EXACT)
        return floorf((float)((at + 0.5) * (float)job->scale));
    return at * job->scale + job->shift;
}

/* Before they are clamped. Taps whose weight is 0 are left out. */
INLINE tap_span taps_of_output(const resample_job *job, int64_t output) {
    const double source = source_of_output(job, output), below = floor(source);
    const int64_t reach = source == below ? 0 : job->mode == MT_INTERPOLATION_CUBIC ? 2 : 1;
    const tap_span taps = {(int64_t)below - (reach == 2), (int64_t)below + reach};
    return taps;
}

/* The cubic is Keys's (1981), with a = -0.75. */
INLINE double tap_weight(const resample_job *job, int64_t output, int64_t tap) {
    const double d = fabs(source_of_output(job, output) - (double)tap);
    if (job->mode != MT_INTERPOLATION_CUBIC) return 1 - d;
    return d <= 1 ? (1.25 * d - 2.25) * d * d + 1 : ((-0.75 * d + 3.75) * d - 6) * d + 3;
}

/* How much of an input goes to an output. */
INLINE double share_of_input(const resample_job *job, int64_t output, int64_t input) {
    const tap_span taps = taps_of_output(job, output);
    double weight = 0;
    FOR_ROLLED (int64_t tap = taps.first; tap <= taps.last; tap++)
        if (clamp_tap(job, tap) == input) weight += tap_weight(job, output, tap);
    return weight;
}

/* The first output whose source, rounded down, is `input` or beyond. */
INLINE int64_t first_output_from(const resample_job *job, int64_t input) {
    int64_t low = 0;
    FOR_ROLLED (int64_t high = job->outputs; low < high;) {
        const int64_t middle = (low + high) >> 1;
        if (source_of_output(job, middle) < (double)input)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The elements of `in` that may have a share in element `at` of `out`. There may be none. */
INLINE tap_span resample_span(const resample_job *job, int64_t at) {
    const int64_t reach =
        job->mode == MT_INTERPOLATION_CUBIC ? 2 : job->mode == MT_INTERPOLATION_LINEAR;
    tap_span span;
    if (job->is_transposed) {
        span.first = at == 0 ? 0 : first_output_from(job, at - reach);
        span.last =
            (at == job->inputs - 1 ? job->outputs : first_output_from(job, at + 1 + (reach == 2))) -
            1;
    } else {
        span = taps_of_output(job, at);
        span.first = clamp_tap(job, span.first), span.last = clamp_tap(job, span.last);
    }
    return span;
}

INLINE double resample_weight(const resample_job *job, int64_t at, int64_t from) {
    return share_of_input(job, job->is_transposed ? from : at, job->is_transposed ? at : from);
}

#endif
