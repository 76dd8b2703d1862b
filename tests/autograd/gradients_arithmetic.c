/* The gradients of elementwise operations, reductions and products. */
#include "tests/support/gradients.h"

#define UNARY(function)                                                                            \
    static mt_tensor *by_##function(mt_tensor *const *in) {                                        \
        return EITHER(function, in[0]);                                                            \
    }
#define BINARY(function)                                                                           \
    static mt_tensor *by_##function(mt_tensor *const *in) {                                        \
        return EITHER(function, in[0], in[1]);                                                     \
    }
/* clang-format off */
#define EACH_UNARY(X) \
    X(mt_negative) X(mt_abs) X(mt_relu) X(mt_exp) X(mt_tanh) X(mt_sigmoid) X(mt_silu) X(mt_erf) \
    X(mt_copy) X(mt_sqrt) X(mt_log) X(mt_gelu) X(mt_gelu_tanh) X(mt_elu) X(mt_softplus) X(mt_mish) \
    X(mt_sin)
#define EACH_BINARY(X) \
    X(mt_add) X(mt_subtract) X(mt_multiply) X(mt_maximum) X(mt_minimum) X(mt_divide) X(mt_pow) \
    X(mt_prelu) X(mt_hypot) X(mt_logaddexp)
/* clang-format on */
#define NAMED(function) {#function, by_##function},

EACH_UNARY(UNARY)
EACH_BINARY(BINARY)

typedef struct {
    const char *name;
    formula *formula;
} named;

static mt_tensor *chosen(mt_tensor *const *in) {
    mt_tensor *condition = tensor_of(MT_BOOL, SHAPE(2, 1, 1, 1), VALUES(1, 0));
    return EITHER(mt_where, condition, in[0], in[1]);
}

TEST(EVERY_DEVICE, gradients_of_elementwise_operations) {
    const named unary[] = {EACH_UNARY(NAMED)}, binary[] = {EACH_BINARY(NAMED){"mt_where", chosen}};
    const shape pairs[][2] = {{SHAPE(3, 37), SHAPE(3, 37)},
                              {SHAPE(2, 1, 5), SHAPE(4, 1)},
                              {SCALAR, SHAPE(1, 3)},
                              {SHAPE(5), SCALAR},
                              {SHAPE(0, 3), SHAPE(3)}};
    for (int s = 0; s < COUNT(pairs); s++) {
        for (const named *n = unary; n < unary + COUNT(unary); n++) {
            note("%s of %s", n->name, shape_text(pairs[s][0]));
            CHECK_GRADIENTS(n->formula,
                            {pairs[s][0], n->formula == by_mt_sqrt || n->formula == by_mt_log});
        }
        for (const named *n = binary; n < binary + COUNT(binary); n++) {
            note("%s of %s", n->name, shape_text(pairs[s][0]));
            CHECK_GRADIENTS(n->formula, {pairs[s][0], n->formula == by_mt_pow},
                            {pairs[s][1], n->formula == by_mt_divide});
        }
    }
}

static mt_tensor *leaf_of(shape s, const double *values) {
    return leaf(tensor_of(MT_FLOAT32, s, values));
}

/* Finite differences cannot see these. The values are PyTorch's. */
TEST(EVERY_DEVICE, gradients_at_kinks) {
    mt_tensor *a = leaf_of(SHAPE(4), VALUES(-1, 0, 2, NAN));
    OK(mt_backward(total(MADE(mt_relu, a)), NULL));
    HOLDS(gradient_of(a), SHAPE(4), 0, 0, 1, 1);
    a = leaf_of(SHAPE(3), VALUES(-1, 0, 2));
    OK(mt_backward(total(MADE(mt_abs, a)), NULL));
    HOLDS(gradient_of(a), SHAPE(3), -1, 0, 1);

    a = leaf_of(SHAPE(3), VALUES(1, 2, 3));
    mt_tensor *b = leaf_of(SHAPE(3), VALUES(2, 2, 2));
    OK(mt_backward(total(MADE(mt_maximum, a, b)), NULL));
    HOLDS(gradient_of(a), SHAPE(3), 0, 0.5, 1);
    HOLDS(gradient_of(b), SHAPE(3), 1, 0.5, 0);

    a = leaf_of(SHAPE(2, 3), VALUES(5, 1, 5, 9, NAN, 2));
    OK(mt_backward(total(MADE(mt_max, a, 1, (int32_t[]){1}, false)), NULL));
    HOLDS(gradient_of(a), SHAPE(2, 3), 0.5, 0, 0.5, 0, 1, 0);

    a = leaf_of(SHAPE(3), VALUES(0, 0, -3));
    b = leaf_of(SHAPE(3), VALUES(0, 2, 2));
    OK(mt_backward(total(MADE(mt_pow, a, b)), NULL));
    HOLDS(gradient_of(a), SHAPE(3), 0, 0, -6);
    HOLDS(gradient_of(b), SHAPE(3), 0, 0, NAN);
}

/* float16 cannot hold the count. */
TEST(ONCE, the_gradient_of_a_long_mean_in_float16) {
    mt_tensor *t = leaf(filled(MT_FLOAT16, SHAPE(1 << 17), 1));
    OK(mt_backward(MADE(mt_mean, t, MT_ALL_AXES, NULL, false), NULL));
    HOLDS(MADE(mt_select, gradient_of(t), 0, -1), SCALAR, 0x1p-17);
}

static struct { int32_t count, axes[3], keepdims; } over;

#define REDUCTION(function)                                                                        \
    static mt_tensor *by_##function(mt_tensor *const *in) {                                        \
        return EITHER(function, in[0], over.count, over.count < 0 ? NULL : over.axes,              \
                      over.keepdims);                                                              \
    }
#define ALONG(function)                                                                            \
    static mt_tensor *by_##function(mt_tensor *const *in) {                                        \
        return EITHER(function, in[0], over.axes[0]);                                              \
    }
#define EACH_REDUCTION(X) X(mt_sum) X(mt_mean) X(mt_max) X(mt_min)
#define EACH_SOFTMAX(X) X(mt_softmax) X(mt_log_softmax)

EACH_REDUCTION(REDUCTION)
EACH_SOFTMAX(ALONG)

TEST(EVERY_DEVICE, gradients_of_reductions) {
    const named all[] = {EACH_REDUCTION(NAMED) EACH_SOFTMAX(NAMED)};
    const __typeof__(over) table[] = {{MT_ALL_AXES, {0}, false},
                                      {0, {1}, false},
                                      {1, {-1}, false},
                                      {2, {2, 0}, true},
                                      {1, {1}, true}};
    for (const named *n = all; n < all + COUNT(all); n++) {
        for (int i = 0; i < COUNT(table); i++) {
            note("%s, row %d", n->name, i);
            over = table[i];
            CHECK_GRADIENTS(n->formula, ANY(SHAPE(3, 4, 11)));
        }
        CHECK_GRADIENTS(n->formula, ANY(SHAPE(0, 2)));
    }
}

static mt_matmul_options product_options;
static mt_linear_options linear_options;

static mt_tensor *product(mt_tensor *const *in) {
    return EITHER(mt_matmul, in[0], in[1], &product_options);
}

static mt_tensor *accumulated(mt_tensor *const *in) {
    mt_tensor *sum = MADE(mt_copy, in[2]);
    mt_matmul_options options = product_options;
    options.accumulate = true;
    OK(mt_matmul_into(in[0], in[1], &options, sum));
    return sum;
}

static mt_tensor *linear(mt_tensor *const *in) {
    return EITHER(mt_linear, in[0], in[1], in[2], &linear_options);
}

TEST(EVERY_DEVICE, gradients_of_products) {
    const shape table[][2] = {{SHAPE(3, 4), SHAPE(4, 5)},
                              {SHAPE(4), SHAPE(4)},
                              {SHAPE(4), SHAPE(4, 5)},
                              {SHAPE(3, 4), SHAPE(4)},
                              {SHAPE(2, 3, 4), SHAPE(4, 5)},
                              {SHAPE(3, 4), SHAPE(2, 4, 5)},
                              {SHAPE(4), SHAPE(2, 4, 5)},
                              {SHAPE(2, 3, 4), SHAPE(4)},
                              {SHAPE(2, 1, 3, 4), SHAPE(3, 4, 1)},
                              {SHAPE(1, 1), SHAPE(1, 1)},
                              {SHAPE(3, 0), SHAPE(0, 2)},
                              {SHAPE(0, 2, 4), SHAPE(4, 2)}};
    OK(mt_matmul_options_init(&product_options, sizeof product_options));
    for (int i = 0; i < COUNT(table); i++) {
        note("%s by %s", shape_text(table[i][0]), shape_text(table[i][1]));
        product_options.alpha = i % 2 ? 1 : -0.5;
        CHECK_GRADIENTS(product, ANY(table[i][0]), ANY(table[i][1]));
    }
    CHECK_GRADIENTS(accumulated, ANY(SHAPE(3, 4)), ANY(SHAPE(4, 5)), ANY(SHAPE(3, 5)));

    OK(mt_linear_options_init(&linear_options, sizeof linear_options));
    for (; linear_options.activation <= MT_ACTIVATION_RELU; linear_options.activation++) {
        note("linear, activation %d", linear_options.activation);
        CHECK_GRADIENTS(linear, ANY(SHAPE(2, 3, 4)), ANY(SHAPE(5, 4)), ANY(SHAPE(5)));
        CHECK_GRADIENTS(linear, ANY(SHAPE(4)), ANY(SHAPE(1, 4)), ANY(SHAPE(1)));
        CHECK_GRADIENTS(linear, ANY(SHAPE(6, 4)), ANY(SHAPE(5, 4)));
    }
}
