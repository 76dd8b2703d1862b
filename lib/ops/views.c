/* Views that reorder, pick or repeat elements. */
#include "lib/ops/call.h"

typedef struct {
    int32_t count;
    const int32_t *axes;
    int32_t inverse[MT_MAX_DIMS];
} permuting;

static mt_status infer_permute(op_call *c) {
    permuting *p = c->state;
    const array *t = input(c, 0);
    const int32_t *axes = p->axes;
    if (p->count != t->ndim)
        return fail(MT_ERR_SHAPE, "shape %s needs %d axes, not %d", shape_of(t).text, t->ndim,
                    p->count);
    if (p->count > 0) REQUIRE(axes);
    int32_t order[MT_MAX_DIMS];
    TRY(array_axes(t, p->count, axes, order));
    c->result = *t, c->is_view = true;
    for (int32_t i = 0; i < p->count; i++) {
        c->result.shape[i] = t->shape[order[i]];
        c->result.strides[i] = t->strides[order[i]];
        p->inverse[order[i]] = i;
    }
    return MT_OK;
}

static mt_status permute_backward(node *n) {
    const permuting *p = n->state;
    return mt_permute(n->gradient, p->count, p->inverse, gradient_of(n, 0));
}

VIEW_OP(permute_op, permuting, infer_permute, permute_backward);

mt_status mt_permute(const mt_tensor *t, int32_t count, const int32_t *axes, mt_tensor **out) {
    ENTER_MAKING(out, 1);
    return call_new(&permute_op, &(permuting){count, .axes = axes}, INPUTS(t), out);
}

mt_status mt_transpose(const mt_tensor *t, mt_tensor **out) {
    ENTER_MAKING(out, 1);
    REQUIRE(t);
    int32_t ndim = t->array.ndim, axes[MT_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};
    if (ndim < 2)
        return fail(MT_ERR_SHAPE, "t needs 2 dimensions or more, but is %s",
                    shape_of(&t->array).text);
    axes[ndim - 2] = ndim - 1;
    axes[ndim - 1] = ndim - 2;
    return mt_permute(t, ndim, axes, out);
}

/* What a slice or a selection keeps of an axis. */
typedef struct {
    int64_t start, count, step;
    int32_t axis;
    bool drops_axis;
} pick;

static array picked(const array *a, pick p) {
    array view = array_narrowed(a, p.axis, p.start, p.count);
    if (p.count > 1) view.strides[p.axis] *= p.step;
    view.ndim -= p.drops_axis;
    for (int32_t axis = p.axis; p.drops_axis && axis < view.ndim; axis++) {
        view.shape[axis] = view.shape[axis + 1];
        view.strides[axis] = view.strides[axis + 1];
    }
    return view;
}

static mt_status infer_pick(op_call *c) {
    c->result = picked(input(c, 0), *(const pick *)c->state), c->is_view = true;
    return MT_OK;
}

static mt_status pick_backward(node *n) {
    TRY(resume_gradient(n, 0));
    const array part = picked(&(*gradient_of(n, 0))->array, *(const pick *)n->state);
    return array_apply(OP_ADD, &part, &part, &n->gradient->array);
}

VIEW_OP(pick_op, pick, infer_pick, pick_backward);

/* Going backward, positions run from size - 1 down to -1, which is before the first. */
static int64_t clip_bound(int64_t bound, int64_t size, bool backward) {
    if (bound < 0) bound += size;
    return minimum(maximum(bound, backward ? -1 : 0), backward ? size - 1 : size);
}

mt_status mt_slice(const mt_tensor *t, int32_t axis, int64_t start, int64_t stop, int64_t step,
                   mt_tensor **out) {
    ENTER_MAKING(out, 1);
    REQUIRE(t);
    TRY(array_axis(&t->array, axis, &axis));
    if (step == 0) return fail(MT_ERR_INVALID_ARGUMENT, "step is 0");
    bool backward = step < 0;
    start = clip_bound(start, t->array.shape[axis], backward);
    stop = clip_bound(stop, t->array.shape[axis], backward);
    int64_t distance = backward ? start - stop : stop - start;
    int64_t count = distance > 0 ? 1 + magnitude((distance - 1) / step) : 0;
    return call_new(&pick_op, &(pick){start, count, step, axis, false}, INPUTS(t), out);
}

mt_status mt_select(const mt_tensor *t, int32_t axis, int64_t index, mt_tensor **out) {
    ENTER_MAKING(out, 1);
    REQUIRE(t);
    TRY(array_axis(&t->array, axis, &axis));
    const int64_t size = t->array.shape[axis];
    if (index < -size || index >= size)
        return fail(MT_ERR_SHAPE, "index %" PRId64 " is out of range for axis %d of shape %s",
                    index, axis, shape_of(&t->array).text);
    return call_new(&pick_op, &(pick){index < 0 ? index + size : index, 1, 1, axis, true},
                    INPUTS(t), out);
}

typedef struct {
    int32_t ndim;
    const int64_t *shape;
} spreading;

static mt_status infer_broadcast(op_call *c) {
    const spreading *s = c->state;
    c->is_view = true;
    return array_broadcast(input(c, 0), s->ndim, s->shape, &c->result);
}

VIEW_OP(broadcast_op, spreading, infer_broadcast, pass_gradient_on);

mt_status mt_broadcast_to(const mt_tensor *t, int32_t ndim, const int64_t *shape, mt_tensor **out) {
    ENTER_MAKING(out, 1);
    return call_new(&broadcast_op, &(spreading){ndim, shape}, INPUTS(t), out);
}
