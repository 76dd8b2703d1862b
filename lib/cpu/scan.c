/* Running totals. Blocks of the lines pass through the stack, as float64 or int64. */
#include <string.h>

#include "lib/cpu/cpu.h"

enum { BLOCK = 2048, WIDEST = 256, VALUES_PER_THREAD = 1 << 15 };

/* `totals` has the row before the block's first. */
#define DEFINE_SCAN(name, Wide, operator)                                                          \
    static void name(void *values, const void *totals, int64_t steps, int64_t width) {             \
        __auto_type row = (Wide *)values;                                                          \
        Wide total = *(const Wide *)totals;                                                        \
        for (int64_t i = 0; width == 1 && i < steps; i++)                                          \
            row[i] = total = total operator row[i];                                                \
        for (const Wide *before = totals; width > 1 && steps > 0;                                  \
             steps--, before = row, row += width)                                                  \
            for (int64_t j = 0; j < width; j++)                                                    \
                row[j] = before[j] operator row[j];                                                \
    }
DEFINE_SCAN(add_reals, double, +)
DEFINE_SCAN(multiply_reals, double, *)
DEFINE_SCAN(add_integers, uint64_t, +)
DEFINE_SCAN(multiply_integers, uint64_t, *)

/* Lines that lie closer together than their own elements are taken side by side. */
static int64_t strip_width(const scan_job *job) {
    const walk_axis inner = walk_inner(&job->lines);
    const bool is_across = magnitude(inner.strides[1]) < magnitude(job->along.strides[1]);
    return is_across || job->along.size < 16 ? minimum(inner.size, WIDEST) : 1;
}

static void scan_strip(const scan_job *job, walk_offsets at, int64_t width) {
    static void (*const scans[2][2])(void *, const void *, int64_t, int64_t) = {
        {add_integers, multiply_integers}, {add_reals, multiply_reals}};
    const mt_dtype wide = scan_dtype(job);
    const int64_t *along = job->along.strides,
                  *across = job->lines.axes[job->lines.ndim - 1].strides;
    _Alignas(CACHE_LINE) int64_t values[BLOCK], totals[WIDEST];
    for (int64_t j = 0; j < width; j++)
        store_double(wide, totals, j, job->multiplies ? 1 : -0.0);
    const matrix staged = {(char *)values, width, 1};
    for (int64_t done = 0, steps; done < job->along.size; done += steps) {
        steps = minimum(BLOCK / width, job->along.size - done);
        char *in = (char *)job->in + (at.of[1] + done * along[1]) * dtype_size(job->in_dtype),
             *out = job->out + (at.of[0] + done * along[0]) * dtype_size(job->out_dtype);
        cpu_copy_matrix(wide, staged, job->in_dtype,
                        (matrix){in, along[1], width > 1 ? across[1] : along[1]}, steps, width);
        scans[wide == MT_FLOAT64][job->multiplies](values, totals, steps, width);
        memcpy(totals, values + (steps - 1) * width, width * sizeof *totals);
        cpu_copy_matrix(job->out_dtype, (matrix){out, along[0], width > 1 ? across[0] : along[0]},
                        wide, staged, steps, width);
    }
}

static void scan_strips(const void *context, int64_t begin, int64_t end, UNUSED int32_t worker) {
    const scan_job *job = context;
    const int64_t width = strip_width(job), row = walk_inner(&job->lines).size,
                  in_row = divide_up(row, width);
    for (int64_t strip = begin; strip < end; strip++) {
        const int64_t column = strip % in_row * width;
        scan_strip(job, walk_locate(&job->lines, strip / in_row * row + column),
                   minimum(width, row - column));
    }
}

mt_status cpu_plan_scan(UNUSED mt_device device, UNUSED const scan_job *job,
                        UNUSED job_plan *plan) {
    return MT_OK;
}

mt_status cpu_scan(UNUSED mt_device device, const scan_job *job, UNUSED const job_plan *plan,
                   UNUSED scratch_space space) {
    const int64_t row = walk_inner(&job->lines).size;
    parallel_for(cpu_threads_for(job->lines.size * job->along.size, VALUES_PER_THREAD),
                 job->lines.size / row * divide_up(row, strip_width(job)), INT64_MAX, scan_strips,
                 job);
    return MT_OK;
}
