/* Computing one piece of a depthwise convolution or of pooling, row by row. */
#include "lib/cpu/conv/forward.h"

/* The taps along an axis that meet a pixel, for one output. A stage has zeros for
 * padding, which a convolution may as well multiply. */
static range taps_within(const pass *p, int32_t axis, int64_t output) {
    const conv_axis *a = &p->plan->axes[axis];
    return p->layout.reads_x || p->plan->pooling ? conv_taps_within(a, output)
                                                 : (range){0, a->taps};
}

/* Lists the rows of the windows of one row of outputs, and gives their number. */
static int64_t list_window_rows(const pass *p, const piece *e, int64_t d, int64_t h) {
    const conv_plan *plan = p->plan;
    const windows *w = &p->layout.windows;
    int64_t *in_rows = table_at(e, p->layout.at.a_rows),
            *filter_rows = table_at(e, p->layout.at.c_rows);
    const range deep = taps_within(p, DEPTH, e->box.first[DEPTH] + d),
                down = taps_within(p, HEIGHT, e->box.first[HEIGHT] + h);
    int64_t count = 0;
    for (int64_t i = deep.first; i < deep.first + deep.count; i++) {
        for (int64_t j = down.first; j < down.first + down.count; j++, count++) {
            int64_t tap = (i * plan->axes[HEIGHT].taps + j) * plan->axes[WIDTH].taps;
            in_rows[count] = i * w->tap[DEPTH] + j * w->tap[HEIGHT];
            filter_rows[count] =
                (plan->flipped ? plan->taps - 1 - tap : tap) * p->layout.filter.width;
        }
    }
    return count;
}

/* An axis with a single tap may have been merged with others, and counts 1 wherever it is. */
static int64_t counted_taps(const conv_axis *counted, int64_t output) {
    return counted->taps > 1 ? conv_taps_within(counted, output).count : 1;
}

/* The row begins at output (d, h, w). */
static void pool_one_row(const conv_plan *plan, const depthwise_row *row, int64_t d, int64_t h,
                         int64_t w) {
    const pool_job *job = plan->pooling;
    pool_row pooling = {job->averages, job->divisor, NULL};
    conv_axis across = job->counted[2];
    if (job->averages && job->divisor == 0) {
        across.before -= w * across.stride;
        pooling.divisor = counted_taps(&job->counted[0], d) * counted_taps(&job->counted[1], h);
        pooling.counted = &across;
    }
    plan->format.kernels->pool(row, &pooling);
}

void compute_depthwise(const pass *p, const piece *e, const char *in) {
    const conv_plan *plan = p->plan;
    const forward_layout *l = &p->layout;
    const windows *w = &l->windows;
    depthwise_row row = {.filter = reals_on_if(plan, p->packed, e->columns.first),
                         .in_rows = table_at(e, l->at.a_rows),
                         .filter_rows = table_at(e, l->at.c_rows),
                         .across = plan->axes[WIDTH],
                         .in_pixel = w->pixel[WIDTH],
                         .in_tap = w->tap[WIDTH],
                         .filter_tap = plan->flipped ? -l->filter.width : l->filter.width,
                         .out_pixel = e->out_strides[WIDTH],
                         .channels = e->columns.count,
                         .bias = e->bias,
                         .relu = p->relu,
                         .wishes = &e->worker->wishes};
    row.across.out = e->box.size[WIDTH];
    row.across.before -= e->box.first[WIDTH] * row.across.stride;
    if (!l->reads_x && !plan->pooling) {
        row.across.before = 0;
        row.across.in = conv_reach(&row.across, row.across.out);
    }
    for (int64_t n = 0; n < e->box.size[BATCH]; n++) {
        for (int64_t d = 0; d < e->box.size[DEPTH]; d++) {
            for (int64_t h = 0; h < e->box.size[HEIGHT]; h++) {
                const int64_t *strides = e->out_strides;
                row.rows = list_window_rows(p, e, d, h);
                row.in = reals_on(plan, in,
                                  n * w->pixel[BATCH] + d * w->pixel[DEPTH] + h * w->pixel[HEIGHT]);
                row.out = reals_on(plan, e->out,
                                   n * strides[BATCH] + d * strides[DEPTH] + h * strides[HEIGHT]);
                row.addend = addend_for(e, row.out);
                if (plan->pooling)
                    pool_one_row(plan, &row, e->box.first[DEPTH] + d, e->box.first[HEIGHT] + h,
                                 e->box.first[WIDTH]);
                else
                    plan->format.kernels->depthwise(&row);
            }
        }
    }
}
