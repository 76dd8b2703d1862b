/* Copies, casts and fills, random ones and dropout too. */
#include "kernels/common/philox.h"
#include "lib/cuda/launch.h"

/* The axis along which the input is dense, if the output is dense along another and both fill a
 * fair part of a tile; or else -1. */
static int32_t transposed_axis(const walk *w) {
    enum { SHORTEST = TILE_SIDE / 4 };
    const walk_axis inner = walk_inner(w);
    if (inner.size < SHORTEST || inner.strides[0] != 1 || magnitude(inner.strides[1]) <= 1)
        return -1;
    int32_t axis = w->ndim - 2;
    while (axis >= 0 && (w->axes[axis].strides[1] != 1 || w->axes[axis].size < SHORTEST))
        axis--;
    return axis;
}

static mt_status transpose(const gpu *g, const copy_job *job, int32_t axis) {
    const walk *w = &job->elements;
    const walk_axis rows = w->axes[axis], columns = walk_inner(w);
    walk matrices;
    walk_start(&matrices);
    for (int32_t i = 0; i < w->ndim - 1; i++)
        if (i != axis) walk_append(&matrices, w->axes[i]);
    transpose_arguments all = {job->out,
                               job->in,
                               .rows = rows.size,
                               columns.size,
                               rows.strides[0],
                               columns.strides[1],
                               divider_for(divide_up(rows.size, TILE_SIDE)),
                               divider_for(divide_up(columns.size, TILE_SIDE))};
    layout_init(&all.out_matrices, &matrices, 0);
    layout_init(&all.in_matrices, &matrices, 1);
    return launch_grid(g, KERNEL_transpose, dtype_of_size(dtype_size(job->in_dtype)),
                       matrices.size * all.tiles_down.divisor * all.tiles_across.divisor, 1, &all);
}

/* Without an input, it stores `pattern`. */
static mt_status move(const gpu *g, char *out, const char *in, uint64_t pattern, int64_t size,
                      const walk *w) {
    const mt_dtype dtype = dtype_of_size(size);
    const map_launch m = {KERNEL_copy, dtype, PACK_BYTES / size, {out, (char *)in}, {dtype, dtype}};
    return launch_map(g, &m, w, &(map_arguments){.operands[1].value = pattern});
}

mt_status cuda_copy(mt_device device, const copy_job *job) {
    ENTER_GPU(g, device);
    const walk *w = &job->elements;
    if (job->out_dtype != job->in_dtype) {
        const map_launch m = {KERNEL_cast,
                              job->in_dtype,
                              WIDEST_PACK,
                              {job->out, (char *)job->in},
                              {job->out_dtype, job->in_dtype}};
        return launch_map(g, &m, w, &(map_arguments){.out_dtype = job->out_dtype});
    }
    const int64_t size = dtype_size(job->out_dtype);
    if (w->ndim == 1 && w->axes[0].strides[0] == 1 && w->axes[0].strides[1] == 1)
        return DRIVER(g, cuMemcpyDtoDAsync_v2, (CUdeviceptr)job->out, (CUdeviceptr)job->in,
                      w->size * size, g->stream);
    const int32_t axis = transposed_axis(w);
    return axis >= 0 ? transpose(g, job, axis) : move(g, job->out, job->in, 0, size, w);
}

mt_status cuda_fill(mt_device device, const fill_job *job) {
    ENTER_GPU(g, device);
    return move(g, job->out, NULL, job->pattern, job->element_size, &job->elements);
}

mt_status fill_with_nan(const gpu *g, char *data, int64_t bytes) {
    return move(g, data, NULL, UINT64_MAX, 1, &(walk){1, bytes, {{bytes, {1}}}});
}

mt_status cuda_random(mt_device device, const random_job *job) {
    ENTER_GPU(g, device);
    const int64_t blocks = divide_up(job->skip + job->count, values_per_block(job->dtype));
    if (job->kind == RANDOM_BITS)
        return launch_looping(g, KERNEL_random_bits, ANY_DTYPE, blocks, job);
    return launch_looping(g,
                          job->kind == RANDOM_NORMAL ? KERNEL_random_normal : KERNEL_random_uniform,
                          dtype_accumulator(job->dtype), blocks, job);
}

mt_status cuda_dropout(mt_device device, const dropout_job *job) {
    ENTER_GPU(g, device);
    return launch_looping(g, KERNEL_dropout, dtype_accumulator(job->dtype),
                          divide_up(job->count, values_per_block(MT_FLOAT32)), job);
}
