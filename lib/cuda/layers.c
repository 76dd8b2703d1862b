/* Pooling and batch normalisation, by our own kernels. */
#include "lib/core/profile.h"
#include "lib/cuda/gpu.h"

mt_status cuda_pool(mt_device device, const pool_job *job) {
    ENTER_GPU(g, device);
    pool_arguments all = {*job, job->batch * job->channels,
                          magnitude(job->x.channel) < magnitude(job->x.spatial[MT_CONV_AXES - 1])};
    for (int axis = 0; axis < MT_CONV_AXES; axis++)
        all.outputs *= job->axes[axis].out;
    PROFILE_ALGORITHM("the pooling kernel");
    return launch(g, job->dtype == MT_FLOAT64 ? KERNEL_pool64 : KERNEL_pool32, all.outputs, &all);
}

mt_status cuda_batch_norm(mt_device device, const batch_norm_job *job) {
    ENTER_GPU(g, device);
    int64_t pitch = round_up(job->channels, GROUP_WIDTH);
    block *table;
    TRY(allocator_take(device, NORM_ROWS * pitch * dtype_size(dtype_accumulator(job->dtype)),
                       &table));
    /* The operation only says that there are two inputs. */
    const elementwise_arguments all = {
        {{job->out, (char *)job->in, table->data}, OP_MULTIPLY, job->dtype, job->elements},
        .then_relu = job->relu,
        .pitch = pitch};
    mt_status status = launch(g, KERNEL_tabulate_norms, job->channels,
                              &(norm_table_arguments){*job, table->data, pitch});
    if (status == MT_OK)
        status = launch_rows(g, job->dtype == MT_FLOAT64 ? KERNEL_normalize64 : KERNEL_normalize32,
                             &all);
    allocator_give(table);
    return status;
}
