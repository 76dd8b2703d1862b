/* Rotary position embedding (Su and others, 2021). Its gradient turns the other way. */
#include "lib/ops/call.h"

enum { X, POSITIONS };

typedef struct {
    double base;
    bool interleaved, is_inverse;
} rope;

/* Of positions' own axes, the one that goes with an axis of x; or -1. */
static int32_t own_axis(const array *x, const array *positions, int32_t axis) {
    if (positions->ndim == x->ndim - 1) return axis;
    return axis == x->ndim - 2 ? positions->ndim - 1 : axis == 0 && positions->ndim == 2 ? 0 : -1;
}

static mt_status infer_rope(op_call *c) {
    const array *x = input(c, X), *positions = input(c, POSITIONS);
    const double base = ((const rope *)c->state)->base;
    TRY(check_float("x", x));
    TRY(check_same_device("x", x, "positions", positions));
    TRY(check_integers("positions", positions));
    if (!(base > 0 && base < INFINITY))
        return fail(MT_ERR_INVALID_ARGUMENT, "base is %g, but must be positive and finite", base);
    if (x->ndim < 2 || x->shape[x->ndim - 1] % 2 != 0)
        return fail(MT_ERR_SHAPE, "x is %s, but must be [..., length, size] with an even size",
                    shape_of(x).text);
    bool fits = positions->ndim == x->ndim - 1 ||
                (positions->ndim < x->ndim && positions->ndim >= 1 && positions->ndim <= 2);
    for (int32_t axis = 0; fits && axis < x->ndim - 1; axis++) {
        const int32_t own = own_axis(x, positions, axis);
        fits = own < 0 || positions->shape[own] == x->shape[axis] ||
               (positions->shape[own] == 1 &&
                (positions->ndim > 1 && (axis < x->ndim - 2 || positions->ndim > 2)));
    }
    if (fits) return array_init_like(&c->result, x, x->dtype);
    return fail(MT_ERR_SHAPE,
                "positions is %s, but for an x of %s must be [length], [batch, length], or "
                "broadcast to all its axes but the last",
                shape_of(positions).text, shape_of(x).text);
}

static mt_status run_rope(op_call *c, const array *out) {
    const rope *r = c->state;
    const array *x = input(c, X), *positions = input(c, POSITIONS);
    const int32_t last = x->ndim - 1;
    rope_job job = {out->data,
                    x->data,
                    positions->data,
                    x->dtype,
                    positions->dtype,
                    r->interleaved,
                    r->is_inverse,
                    r->base,
                    {x->shape[last], {out->strides[last], x->strides[last]}},
                    .shared = {1, {0}}};
    walk_axis axes[MT_MAX_DIMS], *shared = NULL;
    for (int32_t axis = 0; axis < last; axis++) {
        const int32_t own = own_axis(x, positions, axis);
        const int64_t stride = own < 0 || positions->shape[own] == 1 ? 0 : positions->strides[own];
        axes[axis] = (walk_axis){x->shape[axis], {out->strides[axis], x->strides[axis], stride}};
        if (stride == 0 && x->shape[axis] > 1) shared = &axes[axis];
    }
    if (shared) job.shared = *shared, shared->size = 1;
    walk_in_memory_order(&job.rows, axes, last, 0);
    return compute_rope(x->device, &job);
}

static backward_function rope_backward;

static unsigned rope_saves(UNUSED const op_call *c) {
    return 1 << POSITIONS;
}

KERNEL_OP(rope_op, rope, infer_rope, run_rope, rope_backward, rope_saves,
          .names = {"x", "positions"}, .in_place = 1 << X);

static mt_status rope_backward(node *n) {
    rope inverse = *(const rope *)n->state;
    inverse.is_inverse = true;
    return call_new(&rope_op, &inverse, INPUTS(n->gradient, saved_of(n, POSITIONS)),
                    gradient_of(n, X));
}

PUBLIC_OP(mt_rope,
          (const mt_tensor *x, const mt_tensor *positions, double base, int32_t interleaved),
          &rope_op, &(rope){base, interleaved, false}, INPUTS(x, positions))
