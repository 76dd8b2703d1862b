/* Sorting, selecting and searching, and running totals. */
#include "tests/support/gradients.h"

static bool is_below(double a, double b) {
    return a < b || (isnan(b) && !isnan(a));
}

/* A stable order has each position once, because it is strict. */
static void check_order(const double *values, const double *order, int64_t length,
                        bool descending) {
    for (int64_t i = 0; i < length; i++) {
        CHECK(order[i] >= 0 && order[i] < (double)length);
        if (i == 0) continue;
        const double a = values[(int64_t)order[i - 1]], b = values[(int64_t)order[i]];
        CHECK(is_below(a, b) ? !descending : is_below(b, a) ? descending : order[i - 1] < order[i]);
    }
}

TEST(EVERY_DEVICE, sorts_are_stable_and_top_k_is_their_start) {
    const int64_t lengths[] = {1, 2, 17, 100, 2100, device == MT_CPU ? 150000 : 4500};
    for (int i = 0; i < 39; i++) {
        const mt_dtype dtype = all_dtypes[i % 13];
        const int64_t length = lengths[i % 6], rows = length > 3000 ? 1 : 3,
                      k = random_in(0, length > 99 && i % 4 ? 60 : length);
        const bool descending = random_in(0, 1);
        note("%s, %" PRId64 " of %" PRId64, mt_dtype_name(dtype), k, length);
        const guarded x = guarded_random(dtype, SHAPE(rows, length), ANY_INPUT),
                      positions = guarded_dirty(MT_INT64, SHAPE(rows, length), ANY_OUTPUT);
        OK(mt_argsort_into(x.tensor, -1, descending, positions.tensor));
        const double *order = guarded_read(&positions),
                     *sorted = values_of(MADE(mt_sort, x.tensor, 1, descending)),
                     *top = values_of(MADE(mt_argtopk, x.tensor, k, 1, descending));
        for (int64_t row = 0; row < rows; row++) {
            const int64_t start = row * length;
            check_order(x.values + start, order + start, length, descending);
            for (int64_t j = 0; j < length; j++)
                EQUAL(sorted[start + j], x.values[start + (int64_t)order[start + j]]);
            CHECK(memcmp(top + row * k, order + start, k * sizeof *top) == 0);
        }
        release_all();
    }
}

TEST(EVERY_DEVICE, nan_sorts_last) {
    for (int i = 0; i < COUNT(float_dtypes); i++) {
        const mt_tensor *x = tensor_of(float_dtypes[i], SHAPE(6),
                                       VALUES(-NAN, 0, INFINITY, -0.0, NAN, -INFINITY)),
                        *sorted = MADE(mt_sort, x, 0, false);
        HOLDS(sorted, SHAPE(6), -INFINITY, 0, 0, INFINITY, NAN, NAN);
        CHECK(!signbit(values_of(sorted)[1]) && signbit(values_of(sorted)[2]));
        HOLDS(MADE(mt_argsort, x, 0, false), SHAPE(6), 5, 1, 3, 2, 0, 4);
        HOLDS(MADE(mt_argtopk, x, 3, 0, true), SHAPE(3), 0, 4, 2);
        HOLDS(MADE(mt_searchsorted, sorted, x, false), SHAPE(6), 4, 1, 3, 1, 4, 0);
        HOLDS(MADE(mt_searchsorted, sorted, x, true), SHAPE(6), 6, 3, 4, 3, 6, 1);
    }
    mt_tensor *out;
    REFUSED(mt_argtopk(empty(MT_FLOAT32, SHAPE(2)), 3, 0, true, &out), MT_ERR_SHAPE, "k is 3");
}

TEST(EVERY_DEVICE, running_totals_are_wide) {
    const mt_tensor *totals = MADE(mt_cumulative_sum, filled(MT_FLOAT16, SHAPE(4096), 1), 0);
    EQUAL(values_of(totals)[4095], 4096);
    HOLDS(MADE(mt_cumulative_sum, filled(MT_UINT8, SHAPE(2), 200), 0), SHAPE(2), 200, 400);
    HOLDS(MADE(mt_cumulative_prod, filled(MT_INT8, SHAPE(2), -100), 0), SHAPE(2), -100, 10000);
    /* Later factors overflow by themselves, but never with the first. */
    for (int i = 0; i < 2; i++) {
        const int64_t length = i ? 200 : 9000;
        mt_tensor *factors = filled(MT_FLOAT64, SHAPE(length), i ? 0x1p10 : 1e30);
        OK(mt_fill(MADE(mt_select, factors, 0, 0), i ? 0x1p-1000 : 0));
        EQUAL(values_of(MADE(mt_cumulative_prod, factors, 0))[length - 1], i ? 0x1p990 : 0);
    }
    for (int32_t axis = 0; axis < 2; axis++) {
        const int64_t columns = 9000, step = axis ? 1 : columns;
        const guarded x = guarded_random(MT_INT32, SHAPE(3, columns), ANY_INPUT),
                      out = guarded_dirty(MT_INT64, SHAPE(3, columns), ANY_OUTPUT);
        OK(mt_cumulative_sum_into(x.tensor, axis, out.tensor));
        const double *got = guarded_read(&out);
        for (int64_t i = 0; i < 3 * columns; i++)
            EQUAL(got[i], x.values[i] + ((axis ? i % columns : i / columns) ? got[i - step] : 0));
    }
}

static mt_tensor *sorted_totals(mt_tensor *const *in) {
    return EITHER(mt_cumulative_sum,
                  MADE(mt_sort,
                       MADE(mt_add, in[0],
                            MADE(mt_multiply, counting(mt_tensor_dtype(in[0]), SHAPE(4)),
                                 MADE(mt_scalar, in[0], -5))),
                       1, false),
                  0);
}

static mt_tensor *products(mt_tensor *const *in) {
    return EITHER(mt_cumulative_prod, in[0], 1);
}

TEST(EVERY_DEVICE, gradients_of_sorts_and_totals) {
    CHECK_GRADIENTS(sorted_totals, ANY(SHAPE(3, 4)));
    CHECK_GRADIENTS(products, ANY(SHAPE(3, 4)));
    mt_tensor *x = leaf(tensor_of(MT_FLOAT32, SHAPE(4), VALUES(2, 0, 3, 0)));
    OK(mt_backward(total(MADE(mt_cumulative_prod, x, 0)), NULL));
    HOLDS(gradient_of(x), SHAPE(4), 1, 8, 0, 0);
}
