/* Cutting an array into pieces that fit the staging buffer. */
#include "lib/io/staging.h"

#include "lib/ops/operands.h"

static mt_status visit(const array *a, int32_t axis, char *memory, piece_task *task,
                       void *context) {
    if (array_bytes(a) <= STAGING_BYTES) {
        array buffer;
        TRY(array_init(&buffer, MT_CPU, a->dtype, a->ndim, a->shape));
        buffer.data = memory;
        return task(a, &buffer, context);
    }
    /* As many rows as fit; or one, to be cut along the next axis. */
    int64_t element = dtype_size(a->dtype), row_size = a->size / a->shape[axis];
    int64_t rows = maximum(STAGING_BYTES / (row_size * element), 1);
    array piece = *a;
    for (int64_t row = 0; row < a->shape[axis]; row += rows) {
        piece.data = a->data + row * a->strides[axis] * element;
        piece.shape[axis] = minimum(rows, a->shape[axis] - row);
        piece.size = piece.shape[axis] * row_size;
        TRY(visit(&piece, axis + 1, memory, task, context));
    }
    return MT_OK;
}

mt_status stage_in_pieces(const array *a, piece_task *task, void *context) {
    /* Few sizes, so that a file's many tensors leave few buffers in the cache. */
    size_t size = STAGING_BYTES;
    while (size / 16 >= array_bytes(a))
        size /= 16;
    TRY(device_open(MT_CPU));
    TEMPORARY(memory);
    TRY(allocator_take(MT_CPU, size, &memory.block));
    return visit(a, 0, memory.block->data, task, context);
}
