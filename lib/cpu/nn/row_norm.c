/* Layer, RMS and group normalisation. A unit is one group of one part of the samples, so that the
 * parameters' gradients are summed in a fixed order. Half types pass through scratch. */
#include <string.h>

#include "lib/cpu/cpu.h"

enum { VALUES_PER_THREAD = 1 << 14 };

typedef struct {
    const row_norm_job *job;
    const char *weight, *bias; /* of the accumulator type */
    char *stages;
} normalization;

static int64_t real_bytes(const row_norm_job *job, int64_t count) {
    return round_up(count * dtype_size(dtype_accumulator(job->dtype)), CACHE_LINE);
}

static void run_row(const row_norm_job *job, int64_t row, norm_row r, char *stages) {
    const mt_dtype real = dtype_accumulator(job->dtype);
    const int64_t at = row * job->length * dtype_size(job->dtype);
    const bool is_staged = real != job->dtype;
    double statistics[ROW_STATISTICS];
    r.statistics = job->statistics ? job->statistics + row * ROW_STATISTICS * dtype_size(real)
                                   : (char *)statistics;
    r.in = cpu_real_row(job->dtype, job->in + at, 1, job->length, stages);
    if (job->gradient)
        r.gradient = cpu_real_row(job->dtype, job->gradient + at, 1, job->length,
                                  stages + real_bytes(job, job->length));
    if (job->out) r.out = is_staged ? stages : job->out + at;
    cpu_kernels_for(real)->layers.row_norm(job, &r);
    if (job->out && is_staged)
        cpu_copy_row(job->dtype, job->out + at, 1, real, stages, 1, job->length);
}

static int64_t bytes_of_stages(const row_norm_job *job) {
    return dtype_is_half(job->dtype) ? 2 * real_bytes(job, job->length) : 0;
}

static void run_units(const void *context, int64_t begin, int64_t end, int32_t worker) {
    const normalization *n = context;
    const row_norm_job *job = n->job;
    const int64_t size = dtype_size(dtype_accumulator(job->dtype)),
                  in_group = job->length / job->inner * size;
    for (int64_t unit = begin; unit < end; unit++) {
        const int64_t part = unit / job->groups, group = unit % job->groups;
        norm_row r = {.weight = n->weight + group * in_group, .bias = n->bias + group * in_group};
        if (job->sums) {
            char *sums = job->sums + part * 2 * job->channels * size + group * in_group;
            r.weight_sums = memset(sums, 0, in_group);
            r.bias_sums = memset(sums + job->channels * size, 0, in_group);
        }
        for (int64_t sample = part * job->part;
             sample < minimum((part + 1) * job->part, job->samples); sample++)
            run_row(job, sample * job->groups + group, r,
                    n->stages + worker * bytes_of_stages(job));
    }
}

static const char *real_parameters(const row_norm_job *job, channel_values v, double if_absent,
                                   char *stage) {
    if (v.data) return cpu_real_row(v.dtype, v.data, 1, job->channels, stage);
    const mt_dtype real = dtype_accumulator(job->dtype);
    double element;
    store_double(real, &element, 0, if_absent);
    return cpu_real_row(real, (const char *)&element, 0, job->channels, stage);
}

mt_status cpu_plan_row_norm(UNUSED mt_device device, const row_norm_job *job, job_plan *plan) {
    plan->scratch = (scratch_size){
        2 * real_bytes(job, job->channels), bytes_of_stages(job),
        cpu_threads_for(job->samples * job->groups * job->length, VALUES_PER_THREAD)};
    return MT_OK;
}

mt_status cpu_row_norm(UNUSED mt_device device, const row_norm_job *job, const job_plan *plan,
                       scratch_space space) {
    /* Adding -0 changes nothing, not even a -0. */
    const normalization n = {
        job, real_parameters(job, job->weight, 1, space.data),
        real_parameters(job, job->bias, -0.0, space.data + real_bytes(job, job->channels)),
        space.data + plan->scratch.shared};
    parallel_for(space.threads, divide_up(job->samples, job->part) * job->groups, INT64_MAX,
                 run_units, &n);
    return MT_OK;
}
