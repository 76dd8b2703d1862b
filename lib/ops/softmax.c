/* Softmax along an axis, and its logarithm. */
#include "lib/ops/formulas.h"

typedef struct {
    int32_t axis;
    bool logarithm;
} softmax;

static mt_status infer_softmax(op_call *c) {
    softmax *s = c->state;
    const array *t = input(c, 0);
    TRY(check_float("t", t));
    TRY(array_axis(t, s->axis, &s->axis));
    return array_init_like(&c->result, t, t->dtype);
}

static bool has_softmax_kernel(const op_call *c) {
    const array *t = input(c, 0);
    const int32_t axis = ((const softmax *)c->state)->axis;
    return t->size == 0 || compute_of(t->device)->softmax_takes(t->size / t->shape[axis],
                                                                t->shape[axis], t->strides[axis]);
}

static mt_status run_softmax(op_call *c, const array *result) {
    const softmax *s = c->state;
    const array *in = input(c, 0), *out = result;
    TEMPORARY(lines);
    if (!compute_of(in->device)->takes_halves &&
        (dtype_is_half(in->dtype) || result->strides[s->axis] != 1)) {
        array wide = *in;
        wide.dtype = dtype_accumulator(in->dtype);
        TRY(temporary_like(&lines, in->device, &wide));
        for (int32_t i = 0; i < in->ndim; i++)
            wide.strides[i] = i == s->axis ? 1 : 2 + in->ndim - i;
        array_follow_order(&lines.array, &wide);
        TRY(array_copy(&lines.array, in));
        in = out = &lines.array;
    }
    softmax_job job = {out->data,
                       in->data,
                       in->dtype,
                       s->logarithm,
                       .length = in->shape[s->axis],
                       out->strides[s->axis],
                       in->strides[s->axis]};
    array_lines(out, in, s->axis, &job.lines);
    TRY(compute_softmax(in->device, &job));
    return out == result ? MT_OK : array_copy(result, out);
}

static mt_status decompose_softmax(const op_call *c, mt_tensor **out) {
    WORKSPACE(w);
    const softmax *s = c->state;
    const mt_tensor *x = MAKE(w, tensor_widened, c->inputs[0]);
    mt_tensor *y = MAKE(w, mt_subtract, x, MAKE(w, mt_max, x, 1, &s->axis, true));
    if (s->logarithm) {
        const mt_tensor *sums = MAKE(w, mt_sum, MAKE(w, mt_exp, y), 1, &s->axis, true);
        TRY(mt_subtract_into(y, MAKE(w, mt_log, sums), y));
    } else {
        TRY(mt_exp_into(y, y));
        TRY(mt_divide_into(y, MAKE(w, mt_sum, y, 1, &s->axis, true), y));
    }
    return tensor_as(y, c->result.dtype, out);
}

/* y · (g - Σ g·y); or for the logarithm, g - e^y · Σ g, in which a line that nothing uses gets 0
 * even if it gave NaN. */
static mt_status softmax_backward(node *n) {
    WORKSPACE(w);
    const softmax *s = n->state;
    const mt_tensor *g = MAKE(w, tensor_widened, n->gradient),
                    *y = MAKE(w, tensor_widened, saved_of(n, SAVED_RESULT));
    mt_tensor *terms = s->logarithm ? MAKE(w, mt_exp, y) : MAKE(w, mt_multiply, y, g);
    const mt_tensor *sums = MAKE(w, mt_sum, s->logarithm ? g : terms, 1, &s->axis, true);
    if (s->logarithm) TRY(array_apply(OP_WEIGHT, &terms->array, &terms->array, &sums->array));
    TRY(mt_subtract_into(g, s->logarithm ? terms : sums, terms));
    if (!s->logarithm) TRY(mt_multiply_into(terms, y, terms));
    return give_gradient(n, 0, terms);
}

static unsigned softmax_saves(UNUSED const op_call *c) {
    return SAVES_RESULT;
}

KERNEL_OP(softmax_op, softmax, infer_softmax, run_softmax, softmax_backward, softmax_saves,
          .names = {"t"}, .in_place = 1, .has_kernel = has_softmax_kernel,
          .decompose = decompose_softmax);

PUBLIC_OP(mt_softmax, (const mt_tensor *t, int32_t axis), &softmax_op, &(softmax){axis, false},
          INPUTS(t))
PUBLIC_OP(mt_log_softmax, (const mt_tensor *t, int32_t axis), &softmax_op, &(softmax){axis, true},
          INPUTS(t))
