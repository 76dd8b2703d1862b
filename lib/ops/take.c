/* Gathering along an axis. Its gradient scatters. */
#include "lib/ops/formulas.h"

enum { T, INDICES };

static range_check indices_into(const array *t, int32_t axis) {
    range_check check = {-t->shape[axis], t->shape[axis] - 1, CHECKS_INDICES, .axis = axis,
                         t->ndim};
    memcpy(check.shape, t->shape, t->ndim * sizeof *t->shape);
    return check;
}

static mt_status run_index(bool scatters, const array *picked, const array *table,
                           const array *indices, int32_t axis) {
    if (picked->size == 0) return MT_OK;
    const range_check check = indices_into(table, axis);
    index_job job = {picked->data,         table->data,        (const int64_t *)indices->data,
                     picked->dtype,        scatters,           table->shape[axis],
                     table->strides[axis], .serial = {1, {0}}, &check};
    walk_axis axes[MT_MAX_DIMS];
    int32_t count = 0;
    for (int32_t i = 0; i < picked->ndim; i++)
        *(scatters && i == axis ? &job.serial : &axes[count++]) =
            (walk_axis){picked->shape[i],
                        {picked->strides[i], i == axis ? 0 : table->strides[i],
                         indices->shape[i] > 1 ? indices->strides[i] : 0}};
    walk_in_memory_order(&job.elements, axes, count, 0);
    return compute_index(picked->device, &job);
}

static mt_status gather_backward(node *n) {
    WORKSPACE(w);
    const array *t = input_of(n, T);
    const mt_tensor *g =
        compute_of(t->device)->takes_halves ? n->gradient : MAKE(w, tensor_widened, n->gradient);
    if (g->array.dtype == t->dtype) {
        TRY(resume_gradient(n, T));
    } else {
        TRY(tensor_like(t, g->array.dtype, gradient_of(n, T)));
        TRY(array_fill(&(*gradient_of(n, T))->array, NULL));
    }
    return run_index(true, &g->array, &(*gradient_of(n, T))->array, &saved_of(n, INDICES)->array,
                     *(const int32_t *)n->state);
}

static mt_status infer_gather(op_call *c) {
    const int32_t axis = *(const int32_t *)c->state;
    array picked = *input(c, T);
    picked.shape[axis] = input(c, INDICES)->shape[axis];
    TRY(array_init(&c->result, picked.device, picked.dtype, picked.ndim, picked.shape));
    array_follow_order(&c->result, input(c, T));
    return MT_OK;
}

static mt_status run_gather(op_call *c, const array *out) {
    return run_index(false, out, input(c, T), input(c, INDICES), *(const int32_t *)c->state);
}

static unsigned gather_saves(UNUSED const op_call *c) {
    return 1 << INDICES;
}

KERNEL_OP(gather_op, int32_t, infer_gather, run_gather, gather_backward, gather_saves,
          .names = {"t", "indices"});

mt_status tensor_gather(const mt_tensor *t, const mt_tensor *indices, int32_t axis,
                        mt_tensor **out) {
    return call_new(&gather_op, &axis, INPUTS(t, indices), out);
}

/* ---- Take: one list of indices, of any shape ---- */

static mt_status infer_take(op_call *c) {
    const array *t = input(c, T), *list = input(c, INDICES);
    int32_t *axis = c->state, ndim = 0;
    TRY(array_axis(t, *axis, axis));
    TRY(check_same_device("t", t, "indices", list));
    if (dtype_traits_of(list->dtype).kind != KIND_INTEGER)
        return fail(MT_ERR_DTYPE, "indices is %s, but must be integers",
                    mt_dtype_name(list->dtype));
    if (t->ndim - 1 + list->ndim > MT_MAX_DIMS)
        return fail(MT_ERR_SHAPE, "the result has over %d dimensions: t is %s, indices is %s",
                    MT_MAX_DIMS, shape_of(t).text, shape_of(list).text);
    int64_t shape[MT_MAX_DIMS];
    for (int32_t i = 0; i < t->ndim; i++)
        for (int32_t j = 0; j < (i == *axis ? list->ndim : 1); j++)
            shape[ndim++] = i == *axis ? list->shape[j] : t->shape[i];
    return array_init(&c->result, t->device, t->dtype, ndim, shape);
}

static mt_status decompose_take(const op_call *c, mt_tensor **out) {
    const array *t = input(c, T), *list = input(c, INDICES);
    const int32_t axis = *(const int32_t *)c->state;
    /* A GPU checks each index as it uses it. */
    const range_check check = indices_into(t, axis);
    if (t->device == MT_CPU || c->result.size == 0) TRY(array_check_range(list, &check));
    WORKSPACE(w);
    int64_t line[MT_MAX_DIMS];
    for (int32_t i = 0; i < t->ndim; i++)
        line[i] = i == axis ? list->size : 1;
    const mt_tensor *indices = MAKE(w, mt_reshape, MAKE(w, tensor_as, c->inputs[INDICES], MT_INT64),
                                    t->ndim, line, MT_COPY_IF_NEEDED),
                    *picked = MAKE(w, tensor_gather, c->inputs[T], indices, axis);
    if (list->ndim == 1) return tensor_share(picked, out);
    return mt_reshape(picked, c->result.ndim, c->result.shape, MT_COPY_IF_NEEDED, out);
}

COMPOSITE_OP(take_op, int32_t, infer_take, decompose_take, .names = {"t", "indices"});

PUBLIC_OP(mt_take, (const mt_tensor *t, const mt_tensor *indices, int32_t axis), &take_op, &axis,
          INPUTS(t, indices))
