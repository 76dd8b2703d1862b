/* Digests of the CPU's memory. */
#include <stdatomic.h>

#include "lib/cpu/cpu.h"

enum { UNIT = 1 << 13, ELEMENTS_PER_THREAD = 1 << 16 };

typedef struct {
    const digest_job *job;
    _Atomic uint64_t *total;
} digesting;

static void digest_units(const void *context, int64_t begin, int64_t end, UNUSED int32_t worker) {
    const digesting *d = context;
    const walk *w = &d->job->elements;
    const walk_axis run = walk_inner(w);
    const int64_t size = d->job->element_size, last = minimum(end * UNIT, w->size);
    uint64_t sum = 0;
    for (int64_t i = begin * UNIT, count; i < last; i += count) {
        count = minimum(UNIT - i % UNIT, run.size - i % run.size);
        sum += cpu_kernels()->digest(d->job->in + walk_locate(w, i).of[0] * size, size,
                                     run.strides[0], count, i);
    }
    *d->total += sum;
}

mt_status cpu_plan_digest(UNUSED mt_device device, UNUSED const digest_job *job,
                          UNUSED job_plan *plan) {
    return MT_OK;
}

mt_status cpu_digest(UNUSED mt_device device, const digest_job *job, UNUSED const job_plan *plan,
                     UNUSED scratch_space space) {
    _Atomic uint64_t total = 0;
    parallel_for(cpu_threads_for(job->elements.size, ELEMENTS_PER_THREAD),
                 divide_up(job->elements.size, UNIT), INT64_MAX, digest_units,
                 &(digesting){job, &total});
    *job->out = (int64_t)total;
    return MT_OK;
}
