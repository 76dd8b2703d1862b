/* Interpolation along one axis, as a product by a banded matrix that is tabulated first. */
#include "lib/cpu/cpu.h"

enum { VALUES_PER_THREAD = 1 << 14, MOST_TAPS = 4, WORTH_A_VECTOR = 4 };

/* What one position of the output takes. */
typedef struct {
    int64_t first, count;
    const char *weights;
} band;

typedef struct {
    const resample_job *job;
    const band *bands;
    int64_t count;
} resampling;

#define DEFINE_RESAMPLE_LINE(name, Real)                                                           \
    static void name(const resampling *r, walk_offsets at) {                                       \
        const int64_t out_stride = r->job->out_stride, in_stride = r->job->in_stride;              \
        Real *out = (Real *)r->job->out + at.of[0]; /* NOLINT(bugprone-macro-parentheses) */       \
        const Real *in = (const Real *)r->job->in + at.of[1];                                      \
        for (const band *b = r->bands; b < r->bands + r->count; b++, out += out_stride) {          \
            Real sum = 0;                                                                          \
            for (int64_t i = 0; i < b->count; i++)                                                 \
                sum += ((const Real *)b->weights)[i] * in[(b->first + i) * in_stride];             \
            *out = sum;                                                                            \
        }                                                                                          \
    }
DEFINE_RESAMPLE_LINE(resample_floats, float)
DEFINE_RESAMPLE_LINE(resample_doubles, double)

static void resample_lines(const void *context, int64_t begin, int64_t end, UNUSED int32_t worker) {
    const resampling *r = context;
    for (int64_t line = begin; line < end; line++)
        (r->job->dtype == MT_FLOAT64 ? resample_doubles
                                     : resample_floats)(r, walk_locate(&r->job->lines, line));
}

/* A unit is one position of a dense row of lines. */
static void resample_rows(const void *context, int64_t begin, int64_t end, UNUSED int32_t worker) {
    const resampling *r = context;
    const resample_job *job = r->job;
    const int64_t width = walk_inner(&job->lines).size, size = dtype_size(job->dtype);
    for (int64_t unit = begin; unit < end; unit++) {
        const walk_offsets at = walk_locate(&job->lines, unit / r->count * width);
        const int64_t position = unit % r->count;
        const band b = r->bands[position];
        cpu_kernels_for(job->dtype)
            ->gemm->direct(
                &(tile){b.weights, job->in + (at.of[1] + b.first * job->in_stride) * size,
                        job->out + (at.of[0] + position * job->out_stride) * size, 1, width,
                        b.count, .a_depth_stride = 1, job->in_stride, .alpha = 1, job->dtype});
    }
}

static int64_t positions_of(const resample_job *job) {
    return job->is_transposed ? job->inputs : job->outputs;
}

mt_status cpu_plan_resample(UNUSED mt_device device, const resample_job *job, job_plan *plan) {
    plan->scratch.shared = positions_of(job) * (int64_t)sizeof(band) +
                           MOST_TAPS * job->outputs * dtype_size(job->dtype);
    return MT_OK;
}

mt_status cpu_resample(UNUSED mt_device device, const resample_job *job,
                       UNUSED const job_plan *plan, scratch_space space) {
    band *bands = (band *)space.data;
    const resampling r = {job, bands, positions_of(job)};
    char *weights = (char *)(bands + r.count);
    for (int64_t at = 0; at < r.count; at++) {
        const tap_span span = resample_span(job, at);
        bands[at] = (band){span.first, maximum(span.last + 1 - span.first, 0), weights};
        for (int64_t from = span.first; from <= span.last;
             from++, weights += dtype_size(job->dtype))
            store_double(job->dtype, weights, 0, resample_weight(job, at, from));
    }
    const walk_axis inner = walk_inner(&job->lines);
    const int32_t threads = cpu_threads_for(job->lines.size * r.count, VALUES_PER_THREAD);
    if (inner.size >= WORTH_A_VECTOR && inner.strides[0] == 1 && inner.strides[1] == 1)
        parallel_for(threads, job->lines.size / inner.size * r.count, INT64_MAX, resample_rows, &r);
    else
        parallel_for(threads, job->lines.size, INT64_MAX, resample_lines, &r);
    return MT_OK;
}
