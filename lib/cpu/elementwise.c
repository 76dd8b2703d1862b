/* Elementwise operations, tile by tile. An operand that its kernel cannot take in place is
 * staged: it passes through the stack. */
#include "lib/cpu/cpu.h"
#include "lib/cpu/tiling.h"

enum {
    STAGE_BYTES = 16 << 10,
    SHORT_ROW = 32,     /* rows below this are staged end to end, for one kernel call */
    SQUARE = 64,        /* a tile's width, if an input runs across the output */
    WORTH_A_TILE = 256, /* elements */
    LARGEST_TILE = 1 << 16,
    MANY_TILES = 64,
    ADDS_PER_THREAD = 1 << 15
};

typedef struct {
    const elementwise_job *job;
    elementwise_kernel *kernel;
    bool is_arithmetic; /* that kernel takes half types, and rows that repeat one element */
    int operands;
    mt_dtype dtype; /* of the kernel */
    mt_dtype stored[WALK_OPERANDS], computed[WALK_OPERANDS];
    bool is_staged[WALK_OPERANDS];
    elementwise_rows layout; /* as the kernel gets the operands */
    bool is_one_run;         /* each row ends where the next begins */
    tiling tiles;
} plan;

static matrix stage_of(const plan *p, int operand, char *stage) {
    return (matrix){stage, p->layout.pitch[operand] ? p->tiles.width : 0, 1};
}

static void run_tiles(const void *context, int64_t begin, int64_t end, UNUSED int32_t worker) {
    const plan *p = context;
    _Alignas(CACHE_LINE) char stages[WALK_OPERANDS][STAGE_BYTES];
    struct {
        const char *from;
        int64_t rows, columns;
    } held[WALK_OPERANDS] = {{0}}; /* so that a broadcast input is staged only once */
    elementwise_rows r = p->layout;

    for (int64_t index = begin; index < end; index++) {
        walk_tile here = tile_at(&p->tiles, index);
        for (int i = 0; i < p->operands; i++) {
            matrix x = tile_operand(&p->tiles, &here, i, p->job->data[i], p->stored[i]);
            r.data[i] = p->is_staged[i] ? stages[i] : x.data;
            int64_t rows = r.pitch[i] ? here.rows : 1;
            if (i == 0 || !p->is_staged[i] ||
                (held[i].from == x.data && held[i].rows >= rows && held[i].columns >= here.columns))
                continue;
            cpu_copy_matrix(p->computed[i], stage_of(p, i, stages[i]), p->stored[i], x, rows,
                            here.columns);
            held[i].from = x.data;
            held[i].rows = rows;
            held[i].columns = here.columns;
        }
        r.rows = p->is_one_run ? 1 : here.rows;
        r.columns = p->is_one_run ? here.rows * here.columns : here.columns;
        p->kernel(p->job->op, p->kernel == cpu_rare_elementwise ? p->job->dtype : p->dtype, &r);
        if (p->is_staged[0])
            cpu_copy_matrix(p->stored[0],
                            tile_operand(&p->tiles, &here, 0, p->job->data[0], p->stored[0]),
                            p->computed[0], stage_of(p, 0, stages[0]), here.rows, here.columns);
    }
}

/* The next axis out that fills a tile, or else the longest; -1 if there is only one axis. */
static int32_t next_long_axis(const walk *w) {
    int32_t longest = w->ndim - 2;
    for (int32_t axis = longest; axis >= 0; axis--) {
        if (w->axes[axis].size * walk_inner(w).size >= WORTH_A_TILE) return axis;
        if (w->axes[axis].size > w->axes[longest].size) longest = axis;
    }
    return longest;
}

static void choose_tiles(plan *p) {
    const walk *w = &p->job->elements;
    int64_t area = STAGE_BYTES / dtype_size(p->dtype), width = area;
    int32_t row_axis = next_long_axis(w);
    for (int i = 1; i < p->operands; i++) {
        int32_t densest = densest_axis(w, i);
        if (densest == w->ndim - 1) continue;
        row_axis = densest;
        width = maximum(SQUARE, area / w->axes[densest].size);
    }
    tiling *t = &p->tiles;
    tiling_init(t, w, row_axis, width, area);

    bool joins_rows = t->width < SHORT_ROW && t->height > 1;
    for (int i = 1; p->is_arithmetic && i < p->operands; i++)
        joins_rows &= t->columns.strides[i] != 0 || t->rows.strides[i] == 0;
    bool stages_any = false;
    p->is_one_run = t->across == 1;
    for (int i = 0; i < p->operands; i++) {
        int64_t down = t->rows.strides[i], along = t->columns.strides[i];
        bool repeats = p->is_arithmetic && (along == 0 || (i > 0 && i == p->job->wide));
        p->is_staged[i] = !repeats && (p->stored[i] != p->computed[i] || along != 1 ||
                                       (joins_rows && down != t->width));
        int64_t pitch = p->is_staged[i] && (down != 0 || joins_rows) ? t->width : down;
        p->layout.repeats[i] = repeats;
        p->layout.pitch[i] = pitch * dtype_size(p->computed[i]);
        p->is_one_run &= pitch == (repeats ? 0 : t->width);
        stages_any |= p->is_staged[i];
    }
    /* With no stage to fit, tiles need only be many enough to share out. */
    area = maximum(area, minimum(w->size / MANY_TILES, LARGEST_TILE));
    if (!stages_any) tiling_init(t, w, row_axis, area, area);
}

static bool is_square(const elementwise_job *job) {
    if (job->op != OP_POW || job->wide == 1) return false;
    for (int32_t axis = 0; axis < job->elements.ndim; axis++)
        if (job->elements.axes[axis].strides[2] != 0) return false;
    double exponent;
    cast_element(MT_FLOAT64, &exponent, 0, elementwise_stored(job, 2), job->data[2], 0);
    return exponent == 2;
}

OUT_OF_LINE static mt_status square(mt_device device, elementwise_job job) {
    job.op = OP_MULTIPLY;
    job.wide = 0;
    job.data[2] = job.data[1];
    for (int32_t axis = 0; axis < job.elements.ndim; axis++)
        job.elements.axes[axis].strides[2] = job.elements.axes[axis].strides[1];
    return cpu_elementwise(device, &job);
}

mt_status cpu_elementwise(mt_device device, const elementwise_job *job) {
    if (is_square(job)) return square(device, *job);
    operation op = job->op;
    bool has_reals = dtype_is_float(job->dtype) && op != OP_WHERE;
    plan p;
    p.job = job;
    const bool is_rare = operation_is_rare(op);
    p.is_arithmetic = has_reals && !operation_compares(op) && !is_rare;
    p.kernel = p.is_arithmetic ? cpu_kernels_for(job->dtype)->arithmetic : cpu_kernels()->plain;
    mt_dtype computed = has_reals && !p.is_arithmetic ? dtype_accumulator(job->dtype) : job->dtype;
    if (is_rare) p.kernel = cpu_rare_elementwise, computed = has_reals ? MT_FLOAT64 : MT_INT64;
    p.operands = 1 + operation_inputs(op);
    for (int i = 0; i < WALK_OPERANDS; i++) {
        p.stored[i] = elementwise_stored(job, i);
        p.computed[i] = p.is_arithmetic ? p.stored[i] : elementwise_dtype(op, computed, i);
    }
    p.dtype = computed;
    p.layout.wide = job->wide;
    choose_tiles(&p);
    parallel_for(cpu_threads_for(job->elements.size, ADDS_PER_THREAD / traits_of(op).cost),
                 p.tiles.count, INT64_MAX, run_tiles, &p);
    return MT_OK;
}
