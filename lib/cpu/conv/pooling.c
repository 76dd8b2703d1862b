/* Pooling. It is divided, staged and threaded as a depthwise convolution is, with another kernel.
 */
#include "lib/core/profile.h"
#include "lib/cpu/conv/plan.h"

mt_status cpu_pool(mt_device device, const pool_job *job) {
    (void)device;
    conv_job as_conv = {.dtype = job->dtype,
                        .batch = job->batch,
                        .groups = job->channels,
                        .in_channels = 1,
                        .out_channels = 1,
                        .x = job->x,
                        .y = job->y};
    memcpy(as_conv.axes, job->axes, sizeof job->axes);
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
