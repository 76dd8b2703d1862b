/* Copies and casts within one device. */
#include "lib/ops/operands.h"

mt_status array_copy_apart(const array *out, const array *in) {
    walk_axis axes[MT_MAX_DIMS];
    for (int32_t axis = 0; axis < out->ndim; axis++)
        axes[axis] = (walk_axis){out->shape[axis], {out->strides[axis], in->strides[axis]}};
    copy_job job = {
        .out = out->data, .in = in->data, .out_dtype = out->dtype, .in_dtype = in->dtype};
    walk_in_memory_order(&job.elements, axes, out->ndim, 0);
    return backend_of(out->device)->copy(out->device, &job);
}

mt_status array_copy(const array *out, const array *in) {
    array broadcast;
    TRY(array_broadcast(in, out->ndim, out->shape, &broadcast));
    in = &broadcast;
    if (out->size == 0 || array_is_same(out, in)) return MT_OK;
    TEMPORARY(saved);
    if (array_overlaps(out, in)) TRY(temporary_replace(&saved, &in, in->ndim));
    return array_copy_apart(out, in);
}

mt_status mt_cast(const mt_tensor *t, mt_dtype dtype, mt_tensor **out) {
    ENTER();
    REQUIRE(t);
    REQUIRE(out);
    PROFILE_OPERAND("t", &t->array);
    mt_tensor *result;
    TRY(tensor_new(t->array.device, dtype, t->array.ndim, t->array.shape, &result));
    return tensor_publish(array_copy(&result->array, &t->array), result, out);
}

mt_status mt_cast_into(const mt_tensor *t, mt_tensor *out) {
    ENTER();
    REQUIRE(t);
    REQUIRE(out);
    TRY(check_same_device("t", &t->array, "out", &out->array));
    TRY(prepare_broadcast_output(out, &t->array));
    return array_copy(&out->array, &t->array);
}

mt_status mt_copy(const mt_tensor *t, mt_tensor **out) {
    ENTER();
    REQUIRE(t);
    return mt_cast(t, t->array.dtype, out);
}

mt_status mt_copy_into(const mt_tensor *t, mt_tensor *out) {
    ENTER();
    REQUIRE(t);
    REQUIRE(out);
    TRY(check_same_dtype("t", &t->array, "out", &out->array));
    return mt_cast_into(t, out);
}
