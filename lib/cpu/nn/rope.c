/* Rotary position embedding. Rows that share a position share its table of cosines and sines. */
#include "lib/cpu/cpu.h"

enum { VALUES_PER_THREAD = 1 << 14 };

typedef struct {
    const rope_job *job;
    const double *frequencies;
    char *scratch;
} rotation;

/* Of the frequencies, a table or a staged row. */
static int64_t row_bytes(const rope_job *job) {
    return round_up(job->along.size * (int64_t)sizeof(double), CACHE_LINE);
}

static void rotate_rows(const void *context, int64_t begin, int64_t end, int32_t worker) {
    const rotation *r = context;
    const rope_job *job = r->job;
    const mt_dtype real = dtype_accumulator(job->dtype);
    const layer_kernels *kernels = &cpu_kernels_for(real)->layers;
    const int64_t size = job->along.size, bytes = dtype_size(job->dtype);
    const bool is_staged = real != job->dtype || job->along.strides[0] != 1;
    char *table = r->scratch + 2 * row_bytes(job) * worker, *stage = table + row_bytes(job);
    for (int64_t row = begin; row < end; row++) {
        const walk_offsets at = walk_locate(&job->rows, row);
        kernels->rope_table(table, r->frequencies, size / 2,
                            (double)load_integer(job->position_dtype, job->positions, at.of[2]));
        for (int64_t i = 0; i < job->shared.size; i++) {
            char *out = job->out + (at.of[0] + i * job->shared.strides[0]) * bytes;
            const char *in = job->in + (at.of[1] + i * job->shared.strides[1]) * bytes;
            kernels->rotate(is_staged ? stage : out,
                            cpu_real_row(job->dtype, in, job->along.strides[1], size, stage), table,
                            size / 2, job->interleaved);
            if (is_staged)
                cpu_copy_row(job->dtype, out, job->along.strides[0], real, stage, 1, size);
        }
    }
}

mt_status cpu_plan_rope(UNUSED mt_device device, const rope_job *job, job_plan *plan) {
    plan->scratch = (scratch_size){
        row_bytes(job), 2 * row_bytes(job),
        cpu_threads_for(job->rows.size * job->shared.size * job->along.size, VALUES_PER_THREAD)};
    return MT_OK;
}

mt_status cpu_rope(UNUSED mt_device device, const rope_job *job, UNUSED const job_plan *plan,
                   scratch_space space) {
    double *frequencies = (double *)space.data;
    for (int64_t pair = 0; pair < job->along.size / 2; pair++)
        frequencies[pair] = rope_frequency(job, pair);
    parallel_for(space.threads, job->rows.size, INT64_MAX, rotate_rows,
                 &(rotation){job, frequencies, space.data + row_bytes(job)});
    return MT_OK;
}
