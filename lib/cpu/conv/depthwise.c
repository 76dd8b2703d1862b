/* The loops around the depthwise kernel. Forward, its rows are pixels and its steps taps; for the
 * filter's gradient, the other way round. */
#include "lib/cpu/conv/depthwise.h"

enum { GRADIENT_DEPTH = 96 }; /* pixels, which stay in the L1 cache while all the taps pass */
enum { FOLDED_VECTORS = 4, MOST_FOLDED_TAPS = 49 };

bool depthwise_reads_in_place(const conv_plan *plan, const image *i) {
    bool masks = plan->format.kernels->masks_loads && !plan->pooling;
    return plan->dtype == plan->real_dtype && i->channel == 1 &&
           (masks || plan->out_channels == whole_vectors(plan, plan->out_channels));
}

int64_t depthwise_table_size(const conv_plan *plan, const box_grid *grid) {
    return 2 * (grid->pixels + plan->taps + 2 * SPARE_ROWS);
}

/* Offsets in x, and in y or the filter. */
typedef struct {
    int64_t *in, *other, count;
} listing;

typedef struct {
    listing pixels, taps;
    const char *in; /* where both begin: the first pixel's first tap */
    int64_t out, filter;
} listed_patch;

static void fill_listing(listing *l, int64_t *memory, const int64_t *size, const int64_t *in,
                         const int64_t *other) {
    l->count = box_pixels(size);
    list_pixels(l->in = memory, size, in);
    list_pixels(l->other = memory + l->count + SPARE_ROWS, size, other);
}

/* It lists every `fold`-th pixel of a row. */
static listed_patch list_patch(const conv_plan *plan, const depthwise_box *b, patch at,
                               int64_t fold) {
    listed_patch l = {.in = b->in->first};
    int64_t in_strides[AXES], out_strides[AXES], filter_strides[AXES], stride = b->filter_width;
    if (plan->flipped) l.filter = (plan->taps - 1) * stride;
    at.pixels.size[WIDTH] /= fold;
    for (int32_t axis = WIDTH; axis >= 0; stride *= plan->axes[axis--].taps, fold = 1) {
        const int64_t pixel = at.pixels.first[axis], tap = at.taps.first[axis];
        in_strides[axis] = fold * b->in->windows.pixel[axis];
        out_strides[axis] = fold * b->out_strides[axis];
        filter_strides[axis] = plan->flipped ? -stride : stride;
        l.in = reals_on(plan, l.in,
                        pixel * b->in->windows.pixel[axis] + tap * b->in->windows.tap[axis]);
        l.out += pixel * b->out_strides[axis];
        l.filter += tap * filter_strides[axis];
    }
    fill_listing(&l.pixels, b->tables, at.pixels.size, in_strides, out_strides);
    if (box_pixels(at.taps.size) > 0)
        fill_listing(&l.taps, b->tables + 2 * (l.pixels.count + SPARE_ROWS), at.taps.size,
                     b->in->windows.tap, filter_strides);
    return l;
}

static gathering gather_patch(const conv_plan *plan, const depthwise_box *b, patch at, int64_t fold,
                              gathering g) {
    const listed_patch l = list_patch(plan, b, at, fold);
    g.a = l.in;
    g.b = reals_on(plan, b->filter, l.filter);
    g.c = reals_on(plan, b->outputs, l.out);
    g.addend = reals_on_if(plan, g.addend, l.out);
    g.a_rows = l.pixels.in, g.c_rows = l.pixels.other, g.rows = l.pixels.count;
    g.steps = l.taps.in, g.b_steps = l.taps.other, g.depth = l.taps.count;
    g.columns = fold * b->channels;
    return g;
}

static void forward_patch(const conv_plan *plan, const depthwise_box *b, patch at, int64_t fold,
                          gathering g) {
    if (at.pixels.size[WIDTH] < fold) return;
    g = gather_patch(plan, b, at, fold, g);
    plan->format.kernels->depthwise(&g);
}

bool depthwise_slides(const conv_plan *plan) {
    const conv_axis *a = &plan->axes[WIDTH];
    const bool fills_vectors =
        plan->groups * plan->out_channels * a->taps >= 3 * plan->format.kernels->lanes;
    return uses(plan, CONV_DEPTHWISE) && !plan->pooling && a->stride == 1 && a->dilation == 1 &&
           (a->taps == 5 || a->taps == 7) && fills_vectors;
}

/* Only what lies under the box may be read: a stage holds no more. */
static void forward_sliding(const conv_plan *plan, const depthwise_box *b, gathering g) {
    const conv_axis *a = &plan->axes[WIDTH];
    const int64_t pixels = b->box->size[WIDTH], start = b->box->first[WIDTH] - a->before;
    const sliding across = {pixels,
                            a->taps,
                            conv_within(a, start, 1, conv_reach(a, pixels)),
                            b->in->windows.tap[WIDTH],
                            b->out_strides[WIDTH],
                            plan->flipped ? -b->filter_width : b->filter_width};
    for (patch at = {0}; next_patch(plan, b->box, b->in->holds_padding ? 0 : WIDTH, &at);) {
        patch rows = at;
        rows.pixels.size[WIDTH] = rows.taps.size[WIDTH] = 1;
        const gathering some = gather_patch(plan, b, rows, 1, g);
        plan->format.kernels->depthwise_sliding(&some, &across);
    }
}

int64_t depthwise_fold(const conv_plan *plan, int64_t channels) {
    const int64_t lanes = plan->format.kernels->lanes, fold = FOLDED_VECTORS * lanes / channels;
    const conv_axis *a = &plan->axes[WIDTH];
    const bool is_dense = a->stride == 1 && depthwise_reads_in_place(plan, &plan->x) &&
                          plan->x.strides[WIDTH] == channels && plan->y.channel == 1 &&
                          plan->y.strides[WIDTH] == channels;
    const bool pays = a->out >= 2 * fold + a->taps;
    return is_dense && pays && plan->taps <= MOST_FOLDED_TAPS ? maximum(fold, 1) : 1;
}

static void *repeat(char *to, const char *from, int64_t bytes, int64_t times) {
    for (int64_t i = 0; i < times; i++)
        memcpy(to + i * bytes, from, bytes);
    return to;
}

void depthwise_forward(const conv_plan *plan, depthwise_box b, gathering g) {
    _Alignas(CACHE_LINE) char repeated[1 + MOST_FOLDED_TAPS][FOLDED_VECTORS * CACHE_LINE];
    if (depthwise_slides(plan)) {
        forward_sliding(plan, &b, g);
        return;
    }
    const int64_t channels = b.channels, bytes = channels * plan->real_size,
                  fold = b.out_strides[WIDTH] == channels ? depthwise_fold(plan, channels) : 1;
    if (fold > 1) {
        for (int64_t tap = 0; tap < plan->taps; tap++)
            repeat(repeated[1 + tap], reals_on(plan, b.filter, tap * b.filter_width), bytes, fold);
        if (g.bias) g.bias = repeat(repeated[0], g.bias, bytes, fold);
        b.filter = repeated[1];
        b.filter_width = (int64_t)sizeof *repeated / plan->real_size;
    }
    for (patch at = {0}; next_patch(plan, b.box, b.in->holds_padding ? 0 : AXES, &at);) {
        forward_patch(plan, &b, at, fold, g);
        patch rest = at;
        rest.pixels.size[WIDTH] %= fold;
        rest.pixels.first[WIDTH] += at.pixels.size[WIDTH] - rest.pixels.size[WIDTH];
        forward_patch(plan, &b, rest, 1, g);
    }
}

void depthwise_add_gradient(const conv_plan *plan, const depthwise_box *b, gathering g) {
    g.columns = b->channels;
    for (patch at = {0}; next_patch(plan, b->box, b->in->holds_padding ? 0 : AXES, &at);) {
        const listed_patch l = list_patch(plan, b, at, 1);
        g.a = l.in;
        g.b = reals_on(plan, b->outputs, l.out);
        g.addend = g.c = reals_on(plan, b->filter, l.filter);
        g.a_rows = l.taps.in, g.c_rows = l.taps.other, g.rows = l.taps.count;
        const int64_t depth = even_piece(l.pixels.count, GRADIENT_DEPTH, 1);
        for (int64_t k = 0; k < l.pixels.count; k += depth) {
            g.steps = l.pixels.in + k, g.b_steps = l.pixels.other + k;
            g.depth = minimum(depth, l.pixels.count - k);
            plan->format.kernels->depthwise(&g);
        }
    }
}
