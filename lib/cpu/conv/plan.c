/* Choosing a convolution's method. The costs are cycles, fitted to timings with AVX2. They follow
 * from the shapes alone, so the choice never depends on the number of threads. */
#include "lib/cpu/conv/plan.h"

enum {
    CYCLES_PER_THREAD = 1 << 14,
    MOST_WINOGRAD_DEPTH = 1 << 13, /* beyond these, a few tiles would overflow the scratch */
    MOST_WINOGRAD_PLANES = 64
};

static image image_of(conv_operand operand, int64_t channels) {
    return (image){operand.data,
                   channels == 1 ? 1 : operand.channel,
                   {operand.outer, operand.spatial[0], operand.spatial[1], operand.spatial[2]}};
}

static bool is_pointwise(conv_axis a) {
    return a.taps == 1 && (a.stride == 1 || a.out == 1) && a.before == 0 && a.in == a.out;
}

/* Axes without a window join up where both images allow it, which makes for long rows. */
static void merge_axes(conv_plan *p) {
    for (int32_t axis = WIDTH - 1, inner = WIDTH; axis >= 0; axis--) {
        conv_axis *a = &p->axes[axis], *into = &p->axes[inner];
        if (is_pointwise(*a) && a->out == 1) continue;
        if (is_pointwise(*into) && into->out == 1) {
            p->x.strides[inner] = p->x.strides[axis];
            p->y.strides[inner] = p->y.strides[axis];
            p->residual.strides[inner] = p->residual.strides[axis];
        }
        if (is_pointwise(*a) && is_pointwise(*into) &&
            p->x.strides[axis] == into->in * p->x.strides[inner] &&
            p->y.strides[axis] == into->out * p->y.strides[inner] &&
            p->residual.strides[axis] == into->out * p->residual.strides[inner]) {
            *into = (conv_axis){into->in * a->in, into->out * a->out, 1, 1, 1, 0};
            a->in = a->out = 1;
        } else {
            inner = axis;
        }
    }
}

static double vectors_in(const conv_plan *p, int64_t count) {
    return (double)divide_up(count, p->format.kernels->lanes);
}

/* Of a row of a product. Tiles of one vector wait for their loads. */
static double row_cost(const conv_plan *p, int64_t depth) {
    double vectors = vectors_in(p, p->out_channels);
    return (double)(depth + 4) * (vectors == 1 ? 0.7 : 0.55 * vectors);
}

static double gemm_cost(const conv_plan *p) {
    return (double)p->pixels * row_cost(p, p->taps * p->in_channels);
}

/* Of GEMM that skips padding, over plain GEMM's. Its products are shorter and have fewer rows; with
 * a kernel larger than x, just one pixel of each sample. */
static double cost_of_skipping(const conv_plan *p) {
    enum { FEWEST_ROWS = 4, ROWS_WORTH_PACKING = 16 };
    double useful = 1, for_lone_pixels = 1, for_packing = 0;
    for (int32_t axis = DEPTH; axis < AXES && p->pixels > 0; axis++) {
        const conv_axis *a = &p->axes[axis];
        bool is_sparse = a->dilation >= 3 * a->stride;
        if (!is_sparse && a->taps <= 2 * a->in) continue;
        double meetings = 0;
        for (int64_t i = 0, stretch; i < a->out; i += stretch) {
            stretch = conv_stretch(a, i, a->out - i);
            meetings += (double)stretch * (double)conv_taps_within(a, i).count;
        }
        useful *= meetings / (double)a->out / (double)a->taps;
        if (is_sparse) continue;
        for_lone_pixels = fmax(1, FEWEST_ROWS / (double)p->axes[BATCH].out);
        for_packing = ROWS_WORTH_PACKING / (double)p->pixels;
    }
    return useful * (p->in_channels >= 32 ? 1.18 : 4) * for_lone_pixels + for_packing;
}

static double dots_cost(const conv_plan *p) {
    int64_t joined = conv_joins_taps(p) ? p->axes[WIDTH].taps : 1;
    double runs = (double)p->taps / (double)joined, columns = (double)p->out_channels;
    double each_run = (vectors_in(p, joined * p->in_channels) + 1) * (0.3 + 0.65 * columns);
    return (double)p->pixels * (runs * each_run + 4 * columns);
}

static bool suits_winograd(const conv_plan *p, mt_precision precision) {
    for (int32_t axis = HEIGHT; axis <= WIDTH; axis++)
        if (p->axes[axis].taps != 3 || p->axes[axis].stride != 1 || p->axes[axis].dilation != 1)
            return false;
    int64_t planes = p->axes[DEPTH].taps;
    return precision != MT_PRECISION_STRICT && planes <= MOST_WINOGRAD_PLANES &&
           planes * p->in_channels <= MOST_WINOGRAD_DEPTH;
}

/* Transformed, a filter is four times the size. With few tiles, transforming it on each call takes
 * little longer than reading that much from memory. */
static bool should_keep_taps(const conv_plan *p) {
    enum { FEW_TILES = 64, CACHED = 1 << 18 };
    return tile_count(p) <= FEW_TILES &&
           p->taps * p->in_channels * p->out_channels * p->real_size > CACHED;
}

static double winograd_cost(const conv_plan *p, bool prepares) {
    enum { FROM_INPUT = 130, TO_OUTPUT = 110, FROM_FILTER = 150, FROM_TAPS = 90 };
    int64_t depth = p->taps / 9 * p->in_channels, tiles = tile_count(p);
    double outs = vectors_in(p, p->out_channels);
    return (double)maximum(tiles, 4) * (WINOGRAD_POINTS * row_cost(p, depth) +
                                        FROM_INPUT * vectors_in(p, depth) + TO_OUTPUT * outs) +
           (prepares ? FROM_TAPS : FROM_FILTER) * (double)depth * outs;
}

static conv_method choose_method(const conv_plan *p, const conv_job *job, bool prepares) {
    bool is_forward = job->pass != CONV_FILTER_GRADIENT,
         has_winograd = suits_winograd(p, job->precision);

    if (job->method == CONV_GEMM || (job->method == CONV_DOTS && is_forward) ||
        (job->method == CONV_WINOGRAD && has_winograd))
        return job->method;
    if (p->groups > 1 && p->in_channels == 1 && p->out_channels == 1) return CONV_DEPTHWISE;
    double gemm = gemm_cost(p) * (is_forward ? fmin(cost_of_skipping(p), 1) : 1),
           dots = is_forward ? dots_cost(p) : gemm;
    /* Winograd's method must be well worth its larger errors. */
    if (has_winograd && 1.1 * winograd_cost(p, prepares) < fmin(gemm, dots)) return CONV_WINOGRAD;
    return dots < gemm ? CONV_DOTS : CONV_GEMM;
}

static bool has_dense_taps(const conv_plan *p) {
    int64_t stride = 1;
    for (int32_t axis = WIDTH; axis > 0; stride *= p->axes[axis--].taps)
        if (p->axes[axis].taps > 1 && p->w.spatial[axis - 1] != stride) return false;
    return p->taps > 1;
}

bool conv_is_much_padding(const conv_plan *plan) {
    return cost_of_skipping(plan) < 1;
}

void conv_make_plan(const conv_job *job, bool flipped, const conv_format *format, bool prepares,
                    conv_plan *plan) {
    mt_dtype real = dtype_accumulator(job->dtype);
    *plan = (conv_plan){
        .format = {.kernels = cpu_kernels_for(real)},
        .dtype = job->dtype,
        .real_dtype = real,
        .size = dtype_size(job->dtype),
        .real_size = dtype_size(real),
        .groups = job->groups,
        .in_channels = job->in_channels,
        .out_channels = job->out_channels,
        .axes = {{job->batch, job->batch, 1, 1, 1, 0}, job->axes[0], job->axes[1], job->axes[2]},
        .taps = conv_taps(job),
        .pixels = job->batch * job->axes[0].out * job->axes[1].out * job->axes[2].out,
        .x = image_of(job->x, job->groups * job->in_channels),
        .y = image_of(job->y, job->groups * job->out_channels),
        .residual = image_of(job->residual, job->groups * job->out_channels),
        .w = job->w,
        .w_group = flipped ? job->in_channels * job->w.channel : job->out_channels * job->w.outer,
        .flipped = flipped};
    merge_axes(plan);
    plan->has_dense_taps = has_dense_taps(plan);
    if (format) {
        plan->format = *format;
    } else {
        plan->format.method = choose_method(plan, job, prepares);
        plan->format.keeps_taps = prepares && uses(plan, CONV_WINOGRAD) && should_keep_taps(plan);
        /* That order is the quicker to pack, and the other the quicker to multiply. */
        plan->format.taps_inside = job->pass != CONV_FILTER_GRADIENT && uses(plan, CONV_GEMM) &&
                                   plan->has_dense_taps && !prepares && !conv_is_much_padding(plan);
    }
    if (uses(plan, CONV_DEPTHWISE)) {
        plan->out_channels = plan->groups;
        plan->groups = 1;
        plan->w.outer = plan->w_group;
    }
    double cycles = fmin((double)plan->groups * gemm_cost(plan), 1e15);
    plan->threads = cpu_threads_for((int64_t)cycles, CYCLES_PER_THREAD);
}
