/* Elementwise operations: broadcasting, dtypes, and the result's order in memory. Their table is
 * kernels/common/operations.h. */
#include "lib/ops/elementwise_gradient.h"

static mt_status refuse_shapes(const op_call *c) {
    const bool chooses = c->count > CONDITION;
    return fail(MT_ERR_SHAPE, "shapes do not broadcast: %s%s%sa is %s, b is %s",
                chooses ? "condition is " : "", chooses ? shape_of(input(c, CONDITION)).text : "",
                chooses ? ", " : "", shape_of(input(c, A)).text, shape_of(input(c, B)).text);
}

static mt_status broadcast_inputs(op_call *c, mt_dtype dtype) {
    int32_t ndim = 0;
    int64_t shape[MT_MAX_DIMS];
    for (int64_t i = 0; i < c->count; i++)
        ndim = (int32_t)maximum(ndim, input(c, i)->ndim);
    for (int32_t axis = 0; axis < ndim; axis++) {
        shape[axis] = 1;
        for (int64_t i = 0; i < c->count; i++) {
            const int32_t own = axis - (ndim - input(c, i)->ndim);
            const int64_t size = own < 0 ? 1 : input(c, i)->shape[own];
            if (shape[axis] == 1) shape[axis] = size;
            if (size != 1 && size != shape[axis]) return refuse_shapes(c);
        }
    }
    TRY(array_init(&c->result, input(c, A)->device, dtype, ndim, shape));
    for (int64_t i = 0; i < c->count && !array_adopt_order(&c->result, input(c, i)); i++)
        continue;
    return MT_OK;
}

static bool is_wide_beside(const mt_tensor *t, const mt_tensor *other) {
    return t->array.dtype == MT_FLOAT32 && dtype_is_half(other->array.dtype) &&
           tensor_is_scalar(t, NULL);
}

static mt_status check_takes(operation op, const char *name, const array *a) {
    switch (traits_of(op).takes) {
    case TAKES_FLOATS: return check_float(name, a);
    case TAKES_NUMBERS:
        if (a->dtype != MT_BOOL) break;
        return fail(MT_ERR_DTYPE, "%s is bool, but must be a number; convert it with mt_cast",
                    name);
    case TAKES_INTEGERS:
    case TAKES_BITS:
        if (a->dtype == MT_BOOL ? traits_of(op).takes == TAKES_BITS : !dtype_is_float(a->dtype))
            break;
        return fail(MT_ERR_DTYPE, "%s is %s, but must be an integer; convert it with mt_cast", name,
                    mt_dtype_name(a->dtype));
    case TAKES_ALL: break;
    }
    return MT_OK;
}

static mt_status infer_elementwise(op_call *c) {
    formula *f = c->state;
    const mt_tensor **in = c->inputs;
    if (c->count == 2)
        f->wide = is_wide_beside(in[A], in[B]) ? 1 : is_wide_beside(in[B], in[A]) ? 2 : 0;
    if (c->count > B)
        TRY((f->wide ? check_same_device : check_alike)("a", input(c, A), "b", input(c, B)));
    if (c->count > CONDITION) {
        TRY(check_same_device("condition", input(c, CONDITION), "a", input(c, A)));
        if (input(c, CONDITION)->dtype != MT_BOOL)
            return fail(MT_ERR_DTYPE, "condition is %s, but must be bool",
                        mt_dtype_name(input(c, CONDITION)->dtype));
    }
    const array *narrow = input(c, f->wide == 1 ? B : A);
    TRY(check_takes(f->op, c->op->names[A], narrow));
    return broadcast_inputs(c, elementwise_dtype(f->op, narrow->dtype, 0));
}

static mt_status check_exponents(const mt_tensor *b) {
    if (dtype_accumulator(b->array.dtype) == MT_UINT64) return MT_OK;
    range_check check = {0, INT64_MAX, .kind = CHECKS_EXPONENTS};
    strncpy(check.dtype, mt_dtype_name(b->array.dtype), sizeof check.dtype - 1);
    double value;
    if (!tensor_is_scalar(b, &value)) return array_check_range(&b->array, &check);
    return value < 0 ? refuse_value(&check, (int64_t)value, MT_CPU) : MT_OK;
}

static mt_status check_divisors(const mt_tensor *b) {
    const range_check check = {0, 0, .kind = CHECKS_DIVISORS};
    double value;
    if (tensor_is_scalar(b, &value)) return value == 0 ? refuse_value(&check, 0, MT_CPU) : MT_OK;
    WORKSPACE(w);
    return array_check_range(&MAKE(w, mt_equal, b, MAKE(w, tensor_scalar, b, 0))->array, &check);
}

/* A GPU gets scalars by their values. */
OUT_OF_LINE static mt_status run_on_gpu(op_call *c, const array *out, const array **inputs) {
    const formula *f = c->state;
    array bare[CONDITION + 1];
    uint64_t scalars[CONDITION + 1] = {0};
    for (int64_t i = 0; i < c->count && c->op->takes_scalars; i++) {
        if (!tensor_is_scalar(c->inputs[i], NULL)) continue;
        bare[i] = *inputs[i];
        bare[i].data = NULL;
        inputs[i] = &bare[i];
        scalars[i] = tensor_scalar_element(c->inputs[i]);
    }
    return array_elementwise(f->op, out, inputs, f->wide, scalars);
}

static mt_status run_elementwise(op_call *c, const array *out) {
    const formula *f = c->state;
    if (f->op == OP_POW && !dtype_is_float(out->dtype)) TRY(check_exponents(c->inputs[B]));
    if ((f->op == OP_FLOOR_DIVIDE || f->op == OP_REMAINDER) && !dtype_is_float(out->dtype))
        TRY(check_divisors(c->inputs[B]));
    const array *inputs[CONDITION + 1] = {NULL};
    for (int64_t i = 0; i < c->count; i++)
        inputs[i] = input(c, i);
    if (out->device != MT_CPU) return run_on_gpu(c, out, inputs);
    return array_elementwise(f->op, out, inputs, f->wide, NULL);
}

#define ELEMENTWISE_OP(name, has_several, ...)                                                     \
    KERNEL_OP(name, formula, infer_elementwise, run_elementwise, elementwise_backward,             \
              elementwise_saves, .names = {__VA_ARGS__}, .takes_scalars = (has_several),           \
              .in_place = ~0u)
ELEMENTWISE_OP(unary_op, false, "t");
ELEMENTWISE_OP(binary_op, true, "a", "b");
ELEMENTWISE_OP(where_op, true, "a", "b", "condition");

mt_status tensor_apply(operation op, const mt_tensor *a, const mt_tensor *b, mt_tensor **out) {
    if (!b) return call_new(&unary_op, &(formula){.op = op}, INPUTS(a), out);
    return call_new(&binary_op, &(formula){.op = op}, INPUTS(a, b), out);
}

#define UNARY(NAME, name, ...)                                                                     \
    PUBLIC_OP(mt_##name, (const mt_tensor *t), &unary_op, &(formula){.op = OP_##NAME}, INPUTS(t))
#define BINARY(NAME, name, ...)                                                                    \
    PUBLIC_OP(mt_##name, (const mt_tensor *a, const mt_tensor *b), &binary_op,                     \
              &(formula){.op = OP_##NAME}, INPUTS(a, b))
EACH_UNARY(UNARY)
EACH_BINARY(BINARY)
EACH_BITWISE(BINARY)
EACH_COMPARISON(BINARY)

PUBLIC_OP(mt_where, (const mt_tensor *condition, const mt_tensor *a, const mt_tensor *b), &where_op,
          &(formula){.op = OP_WHERE}, INPUTS(a, b, condition))

#define WITH_SCALAR(name)                                                                          \
    mt_status mt_##name##_scalar(const mt_tensor *a, double b, mt_tensor **out) {                  \
        ENTER_MAKING(out, 1);                                                                      \
        REQUIRE(a);                                                                                \
        WORKSPACE(w);                                                                              \
        return mt_##name(a, MAKE(w, mt_scalar, a, b), out);                                        \
    }
WITH_SCALAR(add)
WITH_SCALAR(subtract)
WITH_SCALAR(multiply)
WITH_SCALAR(divide)
WITH_SCALAR(pow)
