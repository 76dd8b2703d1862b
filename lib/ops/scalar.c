/* Single values in and out of tensors: fill and item. */
#include "lib/ops/operands.h"

mt_status array_fill(const array *out, const void *element) {
    if (out->size == 0) return MT_OK;
    fill_job job = {.out = out->data, .element_size = dtype_size(out->dtype)};
    for (size_t at = 0; element && at < sizeof job.pattern; at += job.element_size)
        memcpy((char *)&job.pattern + at, element, job.element_size);
    walk_axis axes[MT_MAX_DIMS];
    for (int32_t axis = 0; axis < out->ndim; axis++)
        axes[axis] = (walk_axis){out->shape[axis], {out->strides[axis]}};
    walk_in_memory_order(&job.elements, axes, out->ndim, 0);
    return backend_of(out->device)->fill(out->device, &job);
}

mt_status mt_fill_int(mt_tensor *t, int64_t value) {
    ENTER();
    REQUIRE(t);
    mt_dtype dtype = t->array.dtype;
    uint64_t element = 0;
    store_integer(dtype, &element, 0, value);
    if (!dtype_is_float(dtype) && load_integer(dtype, &element, 0) != value)
        return fail(MT_ERR_INVALID_ARGUMENT, "%" PRId64 " is out of range for %s", value,
                    mt_dtype_name(dtype));
    TRY(tensor_prepare_write(t));
    return array_fill(&t->array, &element);
}

mt_status mt_fill(mt_tensor *t, double value) {
    ENTER();
    REQUIRE(t);
    mt_dtype dtype = t->array.dtype;
    if (!dtype_is_float(dtype)) {
        if (!(value >= -0x1p63 && value < 0x1p63))
            return fail(MT_ERR_INVALID_ARGUMENT, "%g is out of range for %s", value,
                        mt_dtype_name(dtype));
        if (value != (double)(int64_t)value)
            return fail(MT_ERR_INVALID_ARGUMENT,
                        "%.17g is not a whole number, and the tensor is %s", value,
                        mt_dtype_name(dtype));
        return mt_fill_int(t, (int64_t)value);
    }
    uint64_t element = 0;
    store_double(dtype, &element, 0, value);
    TRY(tensor_prepare_write(t));
    return array_fill(&t->array, &element);
}

static mt_status read_item(const array *a, mt_dtype as, void *value) {
    if (a->size != 1)
        return fail(MT_ERR_SHAPE, "t must have one element, but is %s", shape_of(a).text);
    PROFILE_OPERAND("t", a);
    uint64_t element = 0;
    TRY(array_to_host(a, &element));
    cast_element(as, value, 0, a->dtype, &element, 0);
    return MT_OK;
}

mt_status mt_item(const mt_tensor *t, double *value) {
    ENTER();
    REQUIRE(t);
    REQUIRE(value);
    return read_item(&t->array, MT_FLOAT64, value);
}

mt_status mt_item_int(const mt_tensor *t, int64_t *value) {
    ENTER();
    REQUIRE(t);
    REQUIRE(value);
    if (dtype_is_float(t->array.dtype))
        return fail(MT_ERR_DTYPE, "t is %s; read it with mt_item", mt_dtype_name(t->array.dtype));
    return read_item(&t->array, MT_INT64, value);
}
