/* Pooling. It is divided, staged and threaded as a depthwise convolution is, with another kernel.
 */
#include "lib/core/profile.h"
#include "lib/cpu/conv/plan.h"

/* Without the taps that meet x in no window, which would only be staged as padding. Two stay, or
 * the plan might merge the axis with another, and lose the positions by which averages count. */
static conv_axis trimmed(conv_axis a) {
    if (a.taps == 1) return a;
    const range last = conv_taps_within(&a, 0);
    int64_t first = minimum(conv_taps_within(&a, a.out - 1).first, a.before / a.dilation);
    first = minimum(first, a.taps - 2);
    a.taps = maximum(last.first + last.count - first, 2);
    a.before -= first * a.dilation;
    return a;
}

mt_status cpu_pool(mt_device device, const pool_job *job) {
    (void)device;
    conv_job as_conv = {.dtype = job->dtype,
                        .batch = job->batch,
                        .groups = job->channels,
                        .in_channels = 1,
                        .out_channels = 1,
                        .x = job->x,
                        .y = job->y};
    for (int32_t axis = 0; axis < MT_CONV_AXES; axis++)
        as_conv.axes[axis] = trimmed(job->axes[axis]);
    /* Vectors go across channels. The planes of all samples fill them better than a few do. */
    if (job->channels == 1) {
        as_conv.x.channel = job->x.outer;
        as_conv.y.channel = job->y.outer;
    }
    if (job->x.outer == job->channels * as_conv.x.channel &&
        job->y.outer == job->channels * as_conv.y.channel) {
        as_conv.groups *= job->batch;
        as_conv.batch = 1;
    }
    conv_plan plan;
    const conv_format format = {cpu_kernels_for(job->dtype), .method = CONV_DEPTHWISE};
    conv_make_plan(&as_conv, false, &format, false, &plan);
    plan.pooling = job;
    PROFILE_ALGORITHM("the pooling kernel");
    return conv_forward(&plan, NULL, &as_conv);
}
