/* Attention, by our own kernels. */
#include "lib/cuda/launch.h"

/* A block for each tile of each head, and each chunk of their results' columns. */
static mt_status launch_tiles(const gpu *g, kernel_id id, attention_arguments *all, int64_t heads,
                              int64_t tiles, int64_t columns) {
    all->chunks = divider_for(divide_up(columns, ATTENTION_TILE));
    all->tiles = divider_for(tiles);
    all->heads = divider_for(heads);
    return launch_grid(g, id, dtype_accumulator(all->job.dtype),
                       all->job.batch * heads * tiles * all->chunks.divisor, 1, all);
}

mt_status cuda_plan_attention(UNUSED mt_device device, const attention_job *job, job_plan *plan) {
    if (job->gradient.data)
        plan->scratch.shared =
            job->batch * job->heads * job->queries * dtype_size(dtype_accumulator(job->dtype));
    return MT_OK;
}

mt_status cuda_attention(mt_device device, const attention_job *job, UNUSED const job_plan *plan,
                         scratch_space space) {
    ENTER_GPU(g, device);
    attention_arguments all = {*job, .group = divider_for(job->heads / job->key_heads),
                               dropout_scale(job->dropout), space.data};
    const int64_t tiles = divide_up(job->queries, ATTENTION_TILE);
    if (job->gradient.data) {
        TRY(launch_tiles(g, KERNEL_query_gradients, &all, job->heads, tiles, job->size));
        return launch_tiles(g, KERNEL_key_gradients, &all, job->key_heads,
                            divide_up(job->keys, ATTENTION_TILE),
                            maximum(job->size, job->value_size));
    }
    if (job->queries <= DECODED_QUERIES && !job->statistics && job->dropout == 0)
        return launch_tiles(g, KERNEL_attend_few, &all, job->heads, job->queries, job->value_size);
    return launch_tiles(g, KERNEL_attend, &all, job->heads, tiles, job->value_size);
}
