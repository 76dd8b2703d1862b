/* 1×1 convolutions that matmul does better: it needs no transposing of planes, and has kernels for
 * a few rows or columns. */
#include "lib/cpu/conv/plan.h"

/* Each sample's pixels are then one row, along the last axis. */
static bool is_one_row_each(const conv_plan *plan) {
    const conv_axis *across = &plan->axes[WIDTH];
    for (int32_t axis = DEPTH; axis < WIDTH; axis++)
        if (plan->axes[axis].out != 1 || plan->axes[axis].before != 0) return false;
    return plan->taps == 1 && !uses(plan, CONV_DEPTHWISE) && across->stride == 1 &&
           across->before == 0 && across->out == across->in;
}

bool conv_suits_matmul(const conv_plan *plan, const conv_job *job) {
    bool sums_samples = job->pass == CONV_FILTER_GRADIENT && plan->axes[BATCH].out > 1;
    if (job->packed || job->residual.data || !is_one_row_each(plan) ||
        (sums_samples && plan->dtype != plan->real_dtype))
        return false;
    if (job->method != CONV_ANY) return job->method == CONV_MATMUL;
    enum { FEW_CHANNELS = 32, SHORT_ROW = 16, ROW_WORTH_A_CALL = 128, LONG_ROW = 512 };
    const int64_t row = plan->axes[WIDTH].out,
                  fewest = minimum(plan->in_channels, plan->out_channels);
    const bool is_planar = plan->x.strides[WIDTH] == 1 && plan->y.strides[WIDTH] == 1;
    if (plan->groups > 1) return is_planar && row >= LONG_ROW;
    if (job->pass != CONV_FILTER_GRADIENT)
        return row >= SHORT_ROW && (is_planar || fewest <= FEW_CHANNELS);
    return (row >= ROW_WORTH_A_CALL && fewest <= FEW_CHANNELS / 2) ||
           (row >= LONG_ROW && is_planar);
}

mt_status conv_by_matmul(const conv_plan *plan, const conv_job *conv) {
    const matrix x = {plan->x.data, plan->x.strides[WIDTH], plan->x.channel},
                 w = {plan->w.data, plan->w.channel, plan->w.outer},
                 y = {plan->y.data, plan->y.strides[WIDTH], plan->y.channel};
    int64_t pixels = plan->axes[WIDTH].out, samples = plan->axes[BATCH].out;
    matmul_job job = {pixels,
                      plan->out_channels,
                      plan->in_channels,
                      y,
                      x,
                      w,
                      .bias = {(char *)conv->bias, 0, conv->bias_stride},
                      .alpha = 1,
                      .dtype = plan->dtype,
                      .relu = conv->relu};
    const int64_t x_group = plan->in_channels * plan->x.channel,
                  y_group = plan->out_channels * plan->y.channel;
    walk_start(&job.batch);
    if (conv->pass != CONV_FILTER_GRADIENT) {
        const int64_t bias_group = plan->out_channels * conv->bias_stride;
        walk_append(&job.batch,
                    (walk_axis){samples, {plan->y.strides[BATCH], plan->x.strides[BATCH]}});
        walk_append(&job.batch,
                    (walk_axis){plan->groups, {y_group, x_group, plan->w_group, bias_group}});
        return cpu_matmul(MT_CPU, &job);
    }
    walk_append(&job.batch, (walk_axis){plan->groups, {plan->w_group, x_group, y_group}});
    job.m = plan->in_channels;
    job.k = pixels;
    job.c = w;
    job.a = matrix_transposed(x);
    job.b = y;
    for (int64_t n = 0; n < samples; n++, job.accumulate = true) {
        job.a.data = x.data + n * plan->x.strides[BATCH] * plan->size;
        job.b.data = y.data + n * plan->y.strides[BATCH] * plan->size;
        TRY(cpu_matmul(MT_CPU, &job));
    }
    return MT_OK;
}
