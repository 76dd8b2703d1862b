/* Gathering and scattering, tile by tile. One thread makes all the writes that may collide. */
#include "lib/cpu/cpu.h"
#include "lib/cpu/tiling.h"

enum { GATHERED = 4096, SCATTERED = 256, FEW_COLUMNS = 8, VALUES_PER_THREAD = 1 << 15 };

typedef struct {
    const index_job *job;
    tiling tiles;
} plan;

INLINE void visit_elements(int64_t size, index_action action, const index_job *job, walk_offsets at,
                           const int64_t *strides, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        char *picked = job->picked + (at.of[0] + i * strides[0]) * size,
             *entry =
                 job->table +
                 (at.of[1] + i * strides[1] + index_offset(job, at.of[2] + i * strides[2])) * size;
        if (action != INDEX_ADD)
            memcpy(action == INDEX_PUT ? entry : picked, action == INDEX_PUT ? picked : entry,
                   size);
        else if (job->dtype == MT_INT64)
            *(uint64_t *)entry += *(const uint64_t *)picked;
        else if (size == sizeof(double))
            *(double *)entry += *(const double *)picked;
        else
            *(float *)entry += *(const float *)picked;
    }
}

static void visit_row(const index_job *job, walk_offsets at, const int64_t *strides,
                      int64_t count) {
    const int64_t size = dtype_size(job->dtype);
    if (strides[0] != 1 || strides[1] != 1 || strides[2] != 0 ||
        (job->action == INDEX_ADD && job->dtype == MT_INT64)) {
        FOR_UNROLLED (int64_t each = 1; each <= 8; each *= 2)
            if (size == each) visit_elements(each, job->action, job, at, strides, count);
        return;
    }
    char *picked = job->picked + at.of[0] * size,
         *entry = job->table + (at.of[1] + index_offset(job, at.of[2])) * size;
    if (job->action == INDEX_PUT)
        memcpy(entry, picked, count * size);
    else if (job->action == INDEX_ADD)
        cpu_kernels_for(job->dtype)
            ->arithmetic(
                OP_ADD, job->dtype,
                &(elementwise_rows){.data = {entry, entry, picked}, .rows = 1, .columns = count});
    else
        memcpy(picked, entry, count * size);
}

static void run_tiles(const void *context, int64_t begin, int64_t end, UNUSED int32_t worker) {
    const plan *p = context;
    const tiling *t = &p->tiles;
    for (int64_t index = begin; index < end; index++) {
        const walk_tile here = tile_at(t, index);
        walk_axis columns = t->columns;
        columns.size = here.columns;
        /* Either order adds to each entry in the same order. */
        const bool along_serial = columns.size < FEW_COLUMNS && p->job->serial.size > columns.size;
        const walk_axis outer = along_serial ? columns : p->job->serial,
                        inner = along_serial ? p->job->serial : columns;
        for (int64_t step = 0; step < outer.size; step++) {
            for (int64_t row = 0; row < here.rows; row++) {
                walk_offsets at = here.at;
                for (int i = 0; i < WALK_OPERANDS; i++)
                    at.of[i] += step * outer.strides[i] + row * t->rows.strides[i];
                visit_row(p->job, at, inner.strides, inner.size);
            }
        }
    }
}

mt_status cpu_plan_index(UNUSED mt_device device, UNUSED const index_job *job,
                         UNUSED job_plan *planned) {
    return MT_OK;
}

mt_status cpu_index(UNUSED mt_device device, const index_job *job, UNUSED const job_plan *planned,
                    UNUSED scratch_space space) {
    plan p = {.job = job};
    const walk *w = &job->elements;
    const int64_t area = job->serial.size > 1 ? SCATTERED : GATHERED;
    tiling_init(&p.tiles, w, w->ndim - 2, area, area);
    parallel_for(cpu_threads_for(w->size * job->serial.size, VALUES_PER_THREAD), p.tiles.count,
                 INT64_MAX, run_tiles, &p);
    return MT_OK;
}
