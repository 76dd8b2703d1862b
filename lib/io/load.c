/* Reading tensors from an open file. */
#include "lib/io/file.h"
#include "lib/io/staging.h"
#include "lib/ops/operands.h"

/* Finds a tensor, and refuses one that this library cannot hold. */
static mt_status choose(const mt_file *file, const char *name, const file_tensor **out) {
    if (!name && file->tensors.count != 1)
        return fail(MT_ERR_INVALID_ARGUMENT, "name is NULL, but %s has %" PRId64 " tensors",
                    quoted(file->path).text, file->tensors.count);
    const file_tensor *t = name ? file_find(file, name) : file->tensors.items;
    if (!t)
        return fail(MT_ERR_INVALID_ARGUMENT, "%s has no tensor %s", quoted(file->path).text,
                    quoted(name ? name : "").text);
    if (!t->type->dtype)
        return fail(MT_ERR_DTYPE,
                    "%s in %s has dtype %s (%s), which this library lacks; it has " DTYPE_NAMES,
                    file_tensor_title(file, t).text, quoted(file->path).text,
                    quoted(t->dtype_name).text, t->type->meaning);
    *out = t;

    error_message why;
    {
        DIVERT_ERRORS(&why);
        array fits;
        if (array_init(&fits, MT_CPU, t->type->dtype, t->ndim, file_shape(file, t)) == MT_OK)
            return MT_OK;
    }
    return fail(MT_ERR_SHAPE, "%s in %s cannot be read: %s", file_tensor_title(file, t).text,
                quoted(file->path).text, why.text);
}

static array with_axes_reversed(const array *a) {
    array reversed = *a;
    for (int32_t axis = 0; axis < a->ndim; axis++) {
        reversed.shape[axis] = a->shape[a->ndim - 1 - axis];
        reversed.strides[axis] = a->strides[a->ndim - 1 - axis];
    }
    return reversed;
}

static void make_column_major(array *a) {
    for (int64_t axis = 0, stride = 1; axis < a->ndim; stride *= maximum(a->shape[axis++], 1))
        a->strides[axis] = stride;
}

#define SWAP_EACH(bits, a)                                                                         \
    for (uint##bits##_t *at = (void *)(a)->data, *end = at + (a)->size; at < end; at++)            \
    *at = __builtin_bswap##bits(*at)

static void swap_bytes(const array *a) {
    switch (dtype_size(a->dtype)) {
    case 2: SWAP_EACH(16, a); break;
    case 4: SWAP_EACH(32, a); break;
    case 8: SWAP_EACH(64, a); break;
    default: break;
    }
}

typedef struct {
    const mt_file *file;
    int64_t offset;
} cursor;

static mt_status read_plain(cursor *c, const array *a) {
    int64_t size = (int64_t)array_bytes(a);
    TRY(file_read_bytes(c->file, c->offset, a->data, size));
    c->offset += size;
    if (c->file->is_big_endian) swap_bytes(a);
    return MT_OK;
}

static mt_status read_piece(const array *piece, const array *buffer, void *context) {
    TRY(read_plain(context, buffer));
    return array_transfer(piece, buffer);
}

static mt_status read_elements(const mt_file *file, const file_tensor *t, const array *out) {
    if (out->size == 0) return MT_OK;
    cursor c = {file, file->data_start + t->begin};
    array in_order = file->is_column_major ? with_axes_reversed(out) : *out;
    if (is_plain_memory(&in_order)) return read_plain(&c, &in_order);
    return stage_in_pieces(&in_order, read_piece, &c);
}

mt_status mt_file_read(const mt_file *file, const char *name, mt_device device, mt_tensor **out) {
    ENTER();
    REQUIRE(file);
    REQUIRE(out);
    const file_tensor *t;
    TRY(choose(file, name, &t));
    mt_tensor *result;
    TRY(tensor_new(device, t->type->dtype, t->ndim, file_shape(file, t), &result));
    if (file->is_column_major) make_column_major(&result->array);
    return tensor_publish(read_elements(file, t, &result->array), result, out);
}

mt_status mt_file_read_into(const mt_file *file, const char *name, mt_tensor *out) {
    ENTER();
    REQUIRE(file);
    REQUIRE(out);
    const file_tensor *t;
    TRY(choose(file, name, &t));
    const array *a = &out->array;
    if (a->dtype != t->type->dtype)
        return fail(MT_ERR_DTYPE, "dtypes differ: %s is %s, out is %s",
                    file_tensor_title(file, t).text, mt_dtype_name(t->type->dtype),
                    mt_dtype_name(a->dtype));
    if (!array_has_shape(a, t->ndim, file_shape(file, t)))
        return fail(MT_ERR_SHAPE, "shapes differ: %s is %s, out is %s",
                    file_tensor_title(file, t).text, file_shape_text(file, t).text,
                    shape_of(a).text);
    TRY(tensor_prepare_write(out));
    return read_elements(file, t, a);
}
