/* Softmax along an axis. */
#include "lib/ops/operands.h"

/* Back ends take dense lines, each on one thread or block. It only pays if there are lines enough
 * to share out, and each fills a vector. */
static bool suits_back_end(const array *out, const array *in, int32_t axis) {
    enum { SHORTEST = 8, LONG = 1 << 14 };
    int64_t length = in->shape[axis];
    return in->strides[axis] == 1 && out->strides[axis] == 1 && length >= SHORTEST &&
           (length < LONG || in->size / length >= backend_of(in->device)->softmax_lines);
}

static mt_status line_by_line(const array *out, const array *in, int32_t axis) {
    walk_axis axes[MT_MAX_DIMS];
    for (int32_t i = 0; i < in->ndim; i++)
        axes[i] = (walk_axis){i == axis ? 1 : in->shape[i], {out->strides[i], in->strides[i]}};
    softmax_job job = {
        .out = out->data, .in = in->data, .dtype = in->dtype, .length = in->shape[axis]};
    walk_in_memory_order(&job.lines, axes, in->ndim, 0);
    return backend_of(in->device)->softmax(in->device, &job);
}

static mt_status step_by_step(const array *out, const array *in, int32_t axis) {
    array one_per_line = *in;
    one_per_line.shape[axis] = 1;
    TEMPORARY(folded);
    TRY(temporary_like(&folded, in->device, &one_per_line));
    array_adopt_order(&folded.array, &one_per_line);
    TRY(array_fold(OP_MAXIMUM, &folded.array, in, axis));
    TRY(array_apply(OP_SUBTRACT, out, in, &folded.array));
    TRY(array_apply(OP_EXP, out, out, NULL));
    TRY(array_fold(OP_ADD, &folded.array, out, axis));
    return array_apply(OP_DIVIDE, out, out, &folded.array);
}

static mt_status softmax(const array *in, int32_t axis, const array *result) {
    if (result->size == 0) return MT_OK;
    const array *out = result;
    TEMPORARY(wide);
    if (in->dtype != dtype_accumulator(in->dtype)) {
        array as_float32 = *result;
        as_float32.dtype = MT_FLOAT32;
        TRY(temporary_like(&wide, in->device, &as_float32));
        array_adopt_order(&wide.array, result);
        out = &wide.array;
    }
    if (out != result || array_overlaps(out, in)) {
        TRY(array_copy(out, in));
        in = out;
    }
    TRY((suits_back_end(out, in, axis) ? line_by_line : step_by_step)(out, in, axis));
    return array_copy(result, out);
}

static mt_status check_softmax(const mt_tensor *t, int32_t *axis) {
    REQUIRE(t);
    TRY(check_float("t", &t->array));
    PROFILE_OPERAND("t", &t->array);
    return array_axis(&t->array, *axis, axis);
}

mt_status mt_softmax(const mt_tensor *t, int32_t axis, mt_tensor **out) {
    ENTER();
    TRY(check_softmax(t, &axis));
    REQUIRE(out);
    const array *a = &t->array;
    mt_tensor *result;
    TRY(tensor_new(a->device, a->dtype, a->ndim, a->shape, &result));
    array_adopt_order(&result->array, a);
    return tensor_publish(softmax(a, axis, &result->array), result, out);
}

mt_status mt_softmax_into(const mt_tensor *t, int32_t axis, mt_tensor *out) {
    ENTER();
    TRY(check_softmax(t, &axis));
    REQUIRE(out);
    const array *a = &t->array;
    TRY(prepare_output(out, a->device, a->dtype, a->ndim, a->shape));
    return softmax(a, axis, &out->array);
}
