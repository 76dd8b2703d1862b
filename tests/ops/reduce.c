/* Reductions against plain float64 loops. */
#include "tests/support/guarded.h"

typedef struct {
    guarded in;
    int32_t count, axes[MT_MAX_DIMS];
    bool keepdims;
    shape with_ones, others, result; /* `others` has ones on the axes that are kept */
} question;

typedef mt_status reduction(const mt_tensor *, int32_t, const int32_t *, int32_t, mt_tensor **);
typedef mt_status reduction_into(const mt_tensor *, int32_t, const int32_t *, int32_t, mt_tensor *);

/* Fills in what the twin wrote into an awkward output, and what the function itself made. */
static void answer(const question *q, reduction *function, reduction_into *into, mt_dtype dtype,
                   const double *got[2]) {
    guarded out = guarded_dirty(dtype, q->result, ANY_OUTPUT);
    OK(into(q->in.tensor, q->count, q->axes, q->keepdims, out.tensor));
    mt_tensor *fresh = MADE(function, q->in.tensor, q->count, q->axes, q->keepdims);
    HAS_SHAPE(fresh, q->result);
    got[0] = guarded_read(&out);
    got[1] = values_of(fresh);
}

static void check_sums(const question *q, mt_dtype dtype, shape s) {
    /* The reference carries each addition's rounding error, so that it is better than float64. */
    struct {
        double sum, lost, size;
    } *wanted = scratch(size_of(q->result) * sizeof *wanted);
    for (int64_t i = 0; i < size_of(s); i++) {
        int64_t at = broadcast_index(q->with_ones, s, i);
        double value = q->in.values[i], before = wanted[at].sum, sum = before + value,
               added = sum - before;
        wanted[at].lost += (before - (sum - added)) + (value - added);
        wanted[at].sum = sum;
        wanted[at].size += fabs(value);
    }
    const double *sums[2], *means[2] = {NULL, NULL};
    answer(q, mt_sum, mt_sum_into,
           is_float(dtype)      ? dtype
           : dtype >= MT_UINT16 ? MT_UINT64
                                : MT_INT64,
           sums);
    if (is_float(dtype)) answer(q, mt_mean, mt_mean_into, dtype, means);
    double roundoff =
        is_float(dtype) ? 32 * unit_roundoff(dtype == MT_FLOAT64 ? dtype : MT_FLOAT32) : 0;
    double count = (double)size_of(q->others), subnormal = dtype == MT_FLOAT16 ? 0x1p-25 : 0;
    for (int64_t i = 0; i < size_of(q->result); i++) {
        double sum = wanted[i].sum + wanted[i].lost;
        double tolerance = roundoff * wanted[i].size + unit_roundoff(dtype) * fabs(sum);
        for (int twin = 0; twin < 2; twin++) {
            NEAR(sums[twin][i], sum, tolerance);
            if (means[twin]) NEAR(means[twin][i], sum / count, tolerance / count + subnormal);
        }
    }
}

static void check_extremes(const question *q, mt_dtype dtype, shape s) {
    struct {
        double most, least;
        int64_t position, seen;
    } *wanted = scratch(size_of(q->result) * sizeof *wanted);
    for (int64_t i = 0; i < size_of(s); i++) {
        __typeof__(wanted) w = &wanted[broadcast_index(q->with_ones, s, i)];
        double value = q->in.values[i];
        if (w->seen == 0 || value > w->most) w->most = value, w->position = w->seen;
        if (w->seen++ == 0 || value < w->least) w->least = value;
    }
    const double *most[2], *least[2], *positions[2];
    answer(q, mt_max, mt_max_into, dtype, most);
    answer(q, mt_min, mt_min_into, dtype, least);
    answer(q, mt_argmax, mt_argmax_into, MT_INT64, positions);
    for (int64_t i = 0; i < size_of(q->result); i++) {
        for (int twin = 0; twin < 2; twin++) {
            EQUAL(most[twin][i], wanted[i].most);
            EQUAL(least[twin][i], wanted[i].least);
            EQUAL(positions[twin][i], wanted[i].position);
        }
    }
}

static void check_reductions(mt_dtype dtype, shape s, layout how, unsigned folded, bool keepdims) {
    note("%s %s, layout %d, axis mask %u, keepdims %d", mt_dtype_name(dtype), shape_text(s), how,
         folded, keepdims);
    question q = {guarded_random(dtype, s, how), .keepdims = keepdims, .with_ones = s, .others = s};
    for (int32_t axis = 0; axis < s.ndim; axis++) {
        bool is_folded = folded >> axis & 1;
        if (is_folded) q.axes[q.count++] = random_in(0, 1) ? axis : axis - s.ndim;
        (is_folded ? &q.with_ones : &q.others)->sizes[axis] = 1;
        if (keepdims || !is_folded) q.result.sizes[q.result.ndim++] = q.with_ones.sizes[axis];
    }
    check_sums(&q, dtype, s);
    if (size_of(q.others) > 0) check_extremes(&q, dtype, s);
    release_all();
}

TEST(EVERY_DEVICE, table_of_reductions) {
    const shape table[] = {SHAPE(300007),   SHAPE(500, 300), SHAPE(40000, 3),
                           SHAPE(3, 40000), SHAPE(70, 2100), SHAPE(9, 2500, 11)};
    for (int i = 0; i < COUNT(table); i++) {
        for (unsigned folded = 1; folded < 1u << table[i].ndim; folded++) {
            check_reductions(MT_FLOAT32, table[i], DENSE, folded, false);
            check_reductions(ONE_OF(all_dtypes), table[i], SCRAMBLED, folded, true);
        }
    }
}

TEST(EVERY_DEVICE, random_reductions) {
    for (int i = 0; i < 200; i++) {
        shape s = random_shape(MT_MAX_DIMS, 10000);
        unsigned folded = (unsigned)random_in(0, (1 << s.ndim) - 1);
        check_reductions(all_dtypes[i % COUNT(all_dtypes)], s, ANY_INPUT, folded, random_in(0, 1));
    }
}

/* Added one after another in float32, these would be off by 4%. */
TEST(EVERY_DEVICE, long_sums_stay_accurate) {
    mt_tensor *tenths = filled(MT_FLOAT32, SHAPE(1 << 19, 8), 0.1);
    NEAR(values_of(MADE(mt_sum, tenths, MT_ALL_AXES, NULL, false))[0] / (1 << 22), 0.1f, 1e-7);
    NEAR(values_of(MADE(mt_sum, tenths, 1, (int32_t[]){0}, false))[7] / (1 << 19), 0.1f, 1e-7);
    HOLDS(MADE(mt_sum, filled(MT_BFLOAT16, SHAPE(8192), 1), MT_ALL_AXES, NULL, true), SHAPE(1),
          8192);
}

TEST(EVERY_DEVICE, integer_sums_keep_64_bits_and_wrap) {
    mt_tensor *t = empty(MT_INT64, SHAPE(3));
    int64_t sum;
    OK(mt_fill_int(t, (INT64_C(1) << 60) + 1));
    OK(mt_item_int(MADE(mt_sum, t, MT_ALL_AXES, NULL, false), &sum));
    CHECK(sum == 3 * (INT64_C(1) << 60) + 3);
    OK(mt_fill_int(t, INT64_MAX));
    OK(mt_item_int(MADE(mt_sum, t, MT_ALL_AXES, NULL, false), &sum));
    CHECK(sum == INT64_MAX - 2);
    HOLDS(MADE(mt_sum, MADE(mt_from_host, device, MT_BOOL, 1, SHAPE(3).sizes, "\0\7\1", 3),
               MT_ALL_AXES, NULL, false),
          SCALAR, 2);
}

TEST(EVERY_DEVICE, sums_of_special_values_and_over_their_input) {
    mt_tensor *special =
        tensor_of(MT_FLOAT32, SHAPE(3, 2), VALUES(1, NAN, INFINITY, 1, INFINITY, -INFINITY));
    HOLDS(MADE(mt_sum, special, 1, (int32_t[]){1}, false), SHAPE(3), NAN, INFINITY, NAN);
    mt_tensor *t = counting(MT_FLOAT32, SHAPE(3, 3));
    OK(mt_sum_into(t, 1, (int32_t[]){1}, false, MADE(mt_select, t, 0, 2)));
    HOLDS(t, SHAPE(3, 3), 0, 1, 2, 3, 4, 5, 3, 12, 21);
}

/* Rows of 70000 are cut into parts, and so are the columns of their transposed copy. */
TEST(EVERY_DEVICE, extremes_take_the_first_nan_or_else_the_first_of_equals) {
    const int64_t rows = 8, length = 70000;
    double *values = scratch(rows * length * sizeof *values);
    for (int64_t i = 0; i < rows * length; i++)
        values[i] = -INFINITY;
    values[length + 5] = values[length + 69000] = 3;
    values[2 * length + 9] = INFINITY;
    values[2 * length + 40001] = values[2 * length + 40002] = values[3 * length - 1] = NAN;
    values[3 * length] = NAN;
    values[5 * length - 1] = -7;
    values[5 * length + 64] = -0.0;
    values[5 * length + 65] = 0;
    for (int32_t axis = 0; axis < 2; axis++) {
        mt_tensor *t = tensor_of(float_dtypes[axis], SHAPE(rows, length), values);
        if (axis == 0) t = MADE(mt_copy, MADE(mt_transpose, t));
        const double low = -INFINITY;
        HOLDS(MADE(mt_argmax, t, 1, &axis, false), SHAPE(8), 0, 5, 40001, 0, 69999, 64, 0, 0);
        HOLDS(MADE(mt_max, t, 1, &axis, false), SHAPE(8), low, 3, NAN, NAN, -7, 0, low, low);
        HOLDS(MADE(mt_min, t, 1, &axis, false), SHAPE(8), low, low, NAN, NAN, low, low, low, low);
    }
}

TEST(EVERY_DEVICE, extremes_keep_64_bits_and_means_do_not_overflow) {
    const int64_t values[] = {INT64_MIN + 1, INT64_MAX - 1, INT64_MAX, INT64_MIN};
    mt_tensor *t = MADE(mt_from_host, device, MT_INT64, 1, SHAPE(4).sizes, values, sizeof values);
    int64_t least;
    OK(mt_item_int(MADE(mt_min, t, MT_ALL_AXES, NULL, false), &least));
    CHECK(least == INT64_MIN);
    HOLDS(MADE(mt_argmax, t, MT_ALL_AXES, NULL, false), SCALAR, 2);
    t = MADE(mt_from_host, device, MT_BOOL, 1, SHAPE(3).sizes, "\0\1\7", 3);
    HOLDS(MADE(mt_argmax, t, MT_ALL_AXES, NULL, false), SCALAR, 1);
    HOLDS(MADE(mt_mean, filled(MT_FLOAT16, SHAPE(100000), 512), MT_ALL_AXES, NULL, false), SCALAR,
          512);
}

TEST(EVERY_DEVICE, bad_reductions_are_refused) {
    mt_tensor *t = empty(MT_INT32, SHAPE(2, 3)), *out;
    REFUSED(mt_sum(t, 1, (int32_t[]){2}, false, &out), MT_ERR_SHAPE,
            "axis 2 is out of range for shape [2, 3]");
    REFUSED(mt_sum(t, 2, (int32_t[]){1, -1}, false, &out), MT_ERR_SHAPE, "axis 1 is given twice");
    REFUSED(mt_sum(t, 3, (int32_t[]){0, 1, 0}, false, &out), MT_ERR_SHAPE, "too many");
    REFUSED(mt_sum(t, -2, NULL, false, &out), MT_ERR_INVALID_ARGUMENT, "count is -2");
    REFUSED(mt_sum(t, -1, (int32_t[]){0}, false, &out), MT_ERR_INVALID_ARGUMENT,
            "MT_ALL_AXES and NULL");
    REFUSED(mt_mean(t, 0, NULL, false, &out), MT_ERR_DTYPE, "mt_mean: t is int32");
    REFUSED(mt_argmax(empty(MT_INT32, SHAPE(0, 0)), 1, (int32_t[]){1}, false, &out), MT_ERR_SHAPE,
            "axis 1 of shape [0, 0] is empty, so it has no maximum");
    REFUSED(mt_min(empty(MT_BOOL, SHAPE(2, 0)), MT_ALL_AXES, NULL, false, &out), MT_ERR_SHAPE,
            "no minimum");
    HAS_SHAPE(MADE(mt_sum, t, 0, NULL, false), SHAPE(2, 3));
    REFUSED(mt_sum(t, 1, NULL, false, &out), MT_ERR_INVALID_ARGUMENT, "axes is NULL");
    REFUSED(mt_sum_into(t, MT_ALL_AXES, NULL, false, empty(MT_INT32, SCALAR)), MT_ERR_DTYPE,
            "the result is int64");
}
