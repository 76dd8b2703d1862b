/* Scopes: what they own, what they let out, and how they remember a failure. */
#include "tests/support/gradients.h"

static uint64_t in_use(void) {
    return memory_of(device).in_use;
}

static mt_status layer(const mt_tensor *x, mt_tensor **out) {
    const mt_scope scope = mt_scope_begin();
    mt_tensor *h;
    mt_relu(x, &h);
    mt_add(h, h, &h);
    mt_transpose(h, &h);
    return mt_scope_end(scope, h, out);
}

TEST(EVERY_DEVICE, a_scope_releases_all_but_its_result) {
    mt_tensor *x = tensor_of(MT_FLOAT32, SHAPE(1, 2), VALUES(-1, 3)), *y = x;
    const uint64_t one = in_use();
    const mt_scope scope = mt_scope_begin();
    for (int i = 0; i < 200; i++)
        layer(y, &y);
    EQUAL(in_use(), 201 * one);
    mt_full(device, MT_FLOAT32, 0, NULL, 0, &y);
    mt_retain(y);
    mt_tensor *retained = y;
    layer(x, &y);
    OK(mt_scope_end(scope, y, &y));
    HOLDS(y, SHAPE(2, 1), 0, 6);
    mt_release(retained);
    EQUAL(in_use(), 2 * one);
    mt_release(y);
}

TEST(ONCE, a_scope_keeps_its_first_failure_and_runs_nothing_after) {
    mt_tensor *x = filled(MT_FLOAT32, SHAPE(2, 3), 1), *h, *y;
    const mt_scope scope = mt_scope_begin();
    OK(mt_exp(x, &h));
    mt_matmul(h, h, NULL, &y);
    CHECK(!y && mt_scope_status() == MT_ERR_SHAPE);
    CHECK(layer(y, &h) == MT_ERR_SHAPE && !h);
    CHECK(mt_fill(x, 7) == MT_ERR_SHAPE && mt_tensor_ndim(h) == -1);
    REFUSED(mt_scope_end(scope, x, &y), MT_ERR_SHAPE, "mt_matmul: inner dimensions differ");
    CHECK(!y && mt_scope_status() == MT_OK);
    HOLDS(x, SHAPE(2, 3), 1, 1, 1, 1, 1, 1);
}

TEST(ONCE, gradients_flow_out_of_a_scope) {
    mt_tensor *x = leaf(tensor_of(MT_FLOAT32, SHAPE(1, 2), VALUES(-1, 3))), *none;
    OK(mt_backward(total(MADE(layer, x)), NULL));
    HOLDS(gradient_of(x), SHAPE(1, 2), 0, 2);
    const mt_tensor *constant = filled(MT_FLOAT32, SHAPE(1), 1);
    const mt_scope scope = mt_scope_begin();
    mt_tensor_gradient(constant, &none);
    OK(mt_scope_end(scope, NULL, NULL));
    CHECK(!none);
}

TEST(ONCE, ending_a_scope_ends_those_within_it) {
    mt_tensor *t;
    const mt_scope outer = mt_scope_begin(), inner = mt_scope_begin();
    mt_zeros(MT_CPU, MT_INT32, 0, NULL, &t);
    OK(mt_scope_end(outer, NULL, NULL));
    EQUAL(in_use(), 0);
    REFUSED(mt_scope_end(inner, NULL, NULL), MT_ERR_INVALID_ARGUMENT, "no such scope");
    REFUSED(mt_scope_end(mt_scope_begin(), NULL, &t), MT_ERR_INVALID_ARGUMENT, "result is NULL");
}
