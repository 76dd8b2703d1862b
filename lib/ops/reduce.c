/* Reductions over any axes: sum, mean, max, min and argmax. */
#include "lib/ops/formulas.h"

typedef struct {
    reduction_kind kind;
    int32_t count;
    const int32_t *axes;
    bool keepdims;
    uint32_t folded; /* a bit for each axis */
} reduction;

static mt_status read_axes(reduction *r, const array *t) {
    const int32_t *axes = r->axes;
    if (r->count < 0 && (r->count != MT_ALL_AXES || axes))
        return fail(MT_ERR_INVALID_ARGUMENT,
                    "count is %d; to take all axes, pass MT_ALL_AXES and NULL", r->count);
    if (r->count > 0) REQUIRE(axes);
    if (r->count > 1 && r->count > t->ndim)
        return fail(MT_ERR_SHAPE, "%d axes are too many for shape %s", r->count, shape_of(t).text);
    int32_t listed[MT_MAX_DIMS];
    TRY(array_axes(t, r->count, axes, listed));
    r->folded = r->count == MT_ALL_AXES ? UINT32_MAX : 0;
    for (int32_t i = 0; i < r->count; i++)
        r->folded |= 1u << listed[i];
    return MT_OK;
}

static mt_status infer_reduction(op_call *c) {
    reduction *r = c->state;
    const array *t = input(c, 0);
    TRY(read_axes(r, t));
    if (r->kind == REDUCE_MEAN) TRY(check_float("t", t));
    int32_t ndim = 0;
    int64_t shape[MT_MAX_DIMS];
    for (int32_t axis = 0; axis < t->ndim; axis++) {
        const bool is_folded = r->folded >> axis & 1;
        if (is_folded && t->shape[axis] == 0 && r->kind != REDUCE_SUM && r->kind != REDUCE_MEAN)
            return fail(MT_ERR_SHAPE, "axis %d of shape %s is empty, so it has no %s", axis,
                        shape_of(t).text, r->kind == REDUCE_MIN ? "minimum" : "maximum");
        if (r->keepdims || !is_folded) shape[ndim++] = is_folded ? 1 : t->shape[axis];
    }
    const bool widens = r->kind == REDUCE_SUM && !dtype_is_float(t->dtype);
    const mt_dtype dtype = r->kind == REDUCE_ARGMAX ? MT_INT64
                           : widens                 ? dtype_accumulator(t->dtype)
                                                    : t->dtype;
    return array_init(&c->result, t->device, dtype, ndim, shape);
}

static mt_status run_reduction(op_call *c, const array *out) {
    const reduction *r = c->state;
    return array_reduce(r->kind, out, input(c, 0), r->folded);
}

static unsigned reduction_saves(const op_call *c) {
    const reduction_kind kind = ((const reduction *)c->state)->kind;
    return kind == REDUCE_MAX || kind == REDUCE_MIN ? SAVES_A | SAVES_RESULT : SAVES_NOTHING;
}

/* Elements that tie for an extreme share its gradient evenly. */
static mt_status reduction_backward(node *n) {
    WORKSPACE(w);
    const reduction *r = n->state;
    const array *t = input_of(n, 0);
    int64_t kept[MT_MAX_DIMS];
    int32_t axes[MT_MAX_DIMS], count = 0;
    for (int32_t axis = 0; axis < t->ndim; axis++) {
        kept[axis] = r->folded >> axis & 1 ? 1 : t->shape[axis];
        if (r->folded >> axis & 1) axes[count++] = axis;
    }
    const mt_tensor *g = MAKE(w, mt_reshape, n->gradient, t->ndim, kept, MT_COPY_IF_NEEDED);
    if (r->kind != REDUCE_SUM && t->size > 0) {
        const mt_tensor *wide = MAKE(w, tensor_widened, g), *sharers, *ties = NULL;
        if (r->kind == REDUCE_MEAN) {
            const int64_t each = t->size / n->result.size;
            sharers = MAKE(w, tensor_scalar, wide, (double)each);
        } else {
            const mt_tensor *x = saved_of(n, 0), *y = MAKE(w, mt_reshape, saved_of(n, SAVED_RESULT),
                                                           t->ndim, kept, MT_COPY_IF_NEEDED);
            ties = MAKE(w, mt_maximum, MAKE(w, mt_equal, x, y), MAKE(w, mt_not_equal, x, x));
            sharers = MAKE(w, mt_cast, MAKE(w, mt_sum, ties, count, axes, true), wide->array.dtype);
        }
        g = MAKE(w, tensor_as, MAKE(w, mt_divide, wide, sharers), t->dtype);
        if (ties) return mt_where(ties, g, MAKE(w, tensor_scalar, g, 0), gradient_of(n, 0));
    }
    return mt_broadcast_to(g, t->ndim, t->shape, gradient_of(n, 0));
}

KERNEL_OP(reduction_op, reduction, infer_reduction, run_reduction, reduction_backward,
          reduction_saves, .names = {"t"});

#define REDUCTION(name, kind)                                                                      \
    PUBLIC_OP(name, (const mt_tensor *t, int32_t count, const int32_t *axes, int32_t keepdims),    \
              &reduction_op, &(reduction){kind, count, axes, keepdims, 0}, INPUTS(t))

REDUCTION(mt_sum, REDUCE_SUM)
REDUCTION(mt_mean, REDUCE_MEAN)
REDUCTION(mt_max, REDUCE_MAX)
REDUCTION(mt_min, REDUCE_MIN)
REDUCTION(mt_argmax, REDUCE_ARGMAX)
