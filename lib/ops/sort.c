/* Sorting, the top k, and searching what is sorted. */
#include "lib/ops/call.h"
#include "lib/ops/formulas.h"

typedef struct {
    int32_t axis;
    bool descending, keeps_all;
    int64_t kept;
} sorting;

static mt_status infer_order(op_call *c) {
    sorting *s = c->state;
    array result = *input(c, 0);
    TRY(array_axis(&result, s->axis, &s->axis));
    if (s->keeps_all) s->kept = result.shape[s->axis];
    if (s->kept < 0 || s->kept > result.shape[s->axis])
        return fail(MT_ERR_SHAPE,
                    "k is %" PRId64 ", but must be 0 to the size of axis %d of shape %s", s->kept,
                    s->axis, shape_of(&result).text);
    result.shape[s->axis] = s->kept;
    return array_init(&c->result, result.device, MT_INT64, result.ndim, result.shape);
}

static mt_status run_order(op_call *c, const array *out) {
    const sorting *s = c->state;
    const array *t = input(c, 0);
    sort_job job = {(int64_t *)out->data,
                    t->data,
                    t->dtype,
                    s->descending,
                    t->shape[s->axis],
                    s->kept,
                    out->strides[s->axis],
                    .in_stride = t->strides[s->axis]};
    array_lines(out, t, s->axis, &job.lines);
    return compute_sort(t->device, &job);
}

KERNEL_OP(order_op, sorting, infer_order, run_order, NULL, saves_nothing, .names = {"t"});

PUBLIC_OP(mt_argsort, (const mt_tensor *t, int32_t axis, int32_t descending), &order_op,
          &(sorting){axis, descending, true, 0}, INPUTS(t))
PUBLIC_OP(mt_argtopk, (const mt_tensor *t, int64_t k, int32_t axis, int32_t largest), &order_op,
          &(sorting){axis, largest, false, k}, INPUTS(t))

static mt_status infer_sort(op_call *c) {
    TRY(infer_order(c));
    c->result.dtype = input(c, 0)->dtype;
    return MT_OK;
}

static mt_status decompose_sort(const op_call *c, mt_tensor **out) {
    WORKSPACE(w);
    const sorting *s = c->state;
    return tensor_gather(c->inputs[0], MAKE(w, mt_argsort, c->inputs[0], s->axis, s->descending),
                         s->axis, out);
}

COMPOSITE_OP(sort_op, sorting, infer_sort, decompose_sort, .names = {"t"});

PUBLIC_OP(mt_sort, (const mt_tensor *t, int32_t axis, int32_t descending), &sort_op,
          &(sorting){axis, descending, true, 0}, INPUTS(t))

enum { SORTED, VALUES };

static mt_status infer_search(op_call *c) {
    const array *sorted = input(c, SORTED), *values = input(c, VALUES);
    TRY(check_alike("sorted", sorted, "values", values));
    bool fits = sorted->ndim == 1 || (sorted->ndim > 1 && sorted->ndim == values->ndim);
    for (int32_t axis = 0; fits && axis < sorted->ndim - 1; axis++)
        fits = sorted->shape[axis] == values->shape[axis];
    if (fits) return array_init(&c->result, values->device, MT_INT64, values->ndim, values->shape);
    return fail(
        MT_ERR_SHAPE,
        "sorted is %s, but must be a vector, or differ from values, %s, only in its last size",
        shape_of(sorted).text, shape_of(values).text);
}

static mt_status run_search(op_call *c, const array *out) {
    const array *sorted = input(c, SORTED), *values = input(c, VALUES);
    const int32_t last = sorted->ndim - 1;
    search_job job = {(int64_t *)out->data,
                      values->data,
                      sorted->data,
                      values->dtype,
                      *(const int32_t *)c->state,
                      sorted->shape[last],
                      .stride = sorted->strides[last]};
    walk_axis axes[MT_MAX_DIMS];
    for (int32_t i = 0; i < out->ndim; i++)
        axes[i] =
            (walk_axis){out->shape[i],
                        {out->strides[i], values->strides[i], i < last ? sorted->strides[i] : 0}};
    walk_in_memory_order(&job.elements, axes, out->ndim, 0);
    return compute_search(out->device, &job);
}

KERNEL_OP(search_op, int32_t, infer_search, run_search, NULL, saves_nothing,
          .names = {"sorted", "values"});

PUBLIC_OP(mt_searchsorted, (const mt_tensor *sorted, const mt_tensor *values, int32_t right),
          &search_op, &right, INPUTS(sorted, values))
