/* Copies, casts, fills and transfers. */
#include <float.h>

#include "tests/support/guarded.h"

static double cast_value(mt_dtype to, mt_dtype from, double value) {
    return is_float(from) ? rounded_to(to, value) : wrapped_to(to, value);
}

static void check_cast(mt_dtype to, mt_dtype from, shape s, layout in_layout, layout out_layout) {
    shape own = s;
    for (int32_t axis = 0; in_layout == ANY_INPUT && axis < s.ndim; axis++)
        if (random_in(0, 7) == 0) own.sizes[axis] = 1;
    note("%s %s to %s %s", mt_dtype_name(from), shape_text(own), mt_dtype_name(to), shape_text(s));
    guarded in = guarded_random(from, own, in_layout), out = guarded_dirty(to, s, out_layout);
    OK((to == from ? mt_copy_into : mt_cast_into)(in.tensor, out.tensor));
    const double *got = guarded_read(&out);
    for (int64_t i = 0; i < size_of(s); i++)
        EQUAL(got[i], cast_value(to, from, in.values[broadcast_index(own, s, i)]));
    release_all();
}

TEST(EVERY_DEVICE, random_copies) {
    for (int i = 0; i < 400; i++)
        check_cast(all_dtypes[i % COUNT(all_dtypes)], all_dtypes[i % COUNT(all_dtypes)],
                   random_shape(MT_MAX_DIMS, 10000), ANY_INPUT, ANY_OUTPUT);
    for (int i = 0; i < 8; i++)
        check_cast(all_dtypes[i], all_dtypes[i], SHAPE(3, 301, 288),
                   i % 4 < 2 ? TRANSPOSED : PADDED, DENSE);
}

/* The parted pixels lose their last channels, and memory ends with the last that is kept. */
TEST(EVERY_ISA, a_few_channels_are_parted_and_joined) {
    for (int i = 0; i < 400; i++) {
        const mt_dtype dtype = i % 3 ? MT_FLOAT32 : MT_FLOAT64;
        const int64_t runs = 2 + i % 8, kept = random_in(2, runs), length = random_in(2, 100);
        check_cast(dtype, dtype, SHAPE(length, runs), TRANSPOSED, DENSE);
        guarded in = guarded_random(dtype, SHAPE((length - 1) * runs + kept), DENSE),
                out = guarded_dirty(dtype, SHAPE(kept, length), PADDED);
        OK(mt_copy_into(MADE(mt_wrap, device, dtype, 2, SHAPE(kept, length).sizes,
                             SHAPE(1, runs).sizes, mt_tensor_data(in.tensor), 0, NULL, NULL),
                        out.tensor));
        const double *got = guarded_read(&out);
        for (int64_t at = 0; at < kept * length; at++)
            EQUAL(got[at], in.values[at % length * runs + at / length]);
        release_all();
    }
}

TEST(EVERY_DEVICE, random_casts_with_float16_ties) {
    for (int i = 0; i < 3 * COUNT(all_dtypes) * COUNT(all_dtypes); i++)
        check_cast(all_dtypes[i % COUNT(all_dtypes)],
                   all_dtypes[i / COUNT(all_dtypes) % COUNT(all_dtypes)], random_shape(4, 10000),
                   ANY_INPUT, ANY_OUTPUT);
    check_cast(MT_FLOAT64, MT_INT32, SHAPE(200001), DENSE, DENSE);
}

static void check_values_cast(mt_dtype from, mt_dtype to, const double *values, int64_t count) {
    note("%s to %s", mt_dtype_name(from), mt_dtype_name(to));
    const double *got = values_of(MADE(mt_cast, tensor_of(from, SHAPE(count), values), to));
    for (int64_t i = 0; i < count; i++) {
        EQUAL(got[i], rounded_to(to, values[i]));
        if (is_float(to) && values[i] == 0) CHECK(!signbit(got[i]) == !signbit(values[i]));
    }
}

TEST(EVERY_DEVICE, casts_of_special_values) {
    const double special[] = {NAN,    INFINITY, -INFINITY, 0,       -0.0,       0.5,
                              -0.9,   255,      255.9,     256,     -1,         65504,
                              65519,  65521,    0x1p31,    -0x1p31, 0x1p31 - 1, -0x1p31 - 1,
                              0x1p63, -0x1p63,  0x1p64,    1e-8,    4e-8,       1e-40,
                              1e-46,  1e-310,   FLT_MAX,   1e39,    -DBL_MAX};
    for (int f = 0; f < COUNT(float_dtypes); f++) {
        double values[COUNT(special)];
        for (int i = 0; i < COUNT(special); i++)
            values[i] = rounded_to(float_dtypes[f], special[i]);
        for (int t = 0; t < COUNT(all_dtypes); t++)
            check_values_cast(float_dtypes[f], all_dtypes[t], values, COUNT(special));
    }
    mt_tensor *big = tensor_of(MT_FLOAT64, SCALAR, VALUES(1e300));
    int64_t value;
    OK(mt_item_int(MADE(mt_cast, big, MT_INT64), &value));
    CHECK(value == INT64_MAX);
    HOLDS(MADE(mt_cast, tensor_of(MT_INT64, SHAPE(2), VALUES(0x1p32 + 5, 0x1p31)), MT_INT32),
          SHAPE(2), 5, -0x1p31);
}

/* Every value of the half type, and what lies at and just beside the middle of each gap. */
static void check_rounding(mt_dtype half, mt_dtype from, bool with_ties) {
    double *values = scratch(sizeof *values * 4 * 65536), nudge = 4 * unit_roundoff(from);
    for (int bits = 0; bits < 65536; bits++) {
        uint16_t pair[] = {(uint16_t)bits, (uint16_t)(bits + 1)};
        double value = get_value(half, pair, 0), middle = (value + get_value(half, pair, 1)) / 2;
        double *four = values + 4 * bits;
        four[0] = value;
        four[1] = with_ties ? middle : value;
        four[2] = rounded_to(from, middle * (1 + nudge));
        four[3] = rounded_to(from, middle * (1 - nudge));
    }
    check_values_cast(from, half, values, 4 * 65536);
    for (int bits = 0; bits < 65536; bits++)
        values[bits] = values[4 * bits];
    check_values_cast(half, from, values, 65536);
}

TEST(EVERY_DEVICE, halves_are_rounded_once) {
    check_rounding(MT_FLOAT16, MT_FLOAT32, false);
    check_rounding(MT_FLOAT16, MT_FLOAT64, true);
    check_rounding(MT_BFLOAT16, MT_FLOAT32, true);
    check_rounding(MT_BFLOAT16, MT_FLOAT64, true);
    mt_tensor *t = empty(MT_INT64, SCALAR);
    OK(mt_fill_int(t, (INT64_C(1) << 60) + (INT64_C(1) << 52) + 1));
    HOLDS(MADE(mt_cast, t, MT_BFLOAT16), SCALAR, 0x1p60 + 0x1p53);
}

TEST(EVERY_DEVICE, float16_ties_go_to_even) {
    check_rounding(MT_FLOAT16, MT_FLOAT32, true);
}

TEST(EVERY_DEVICE, overlapping_copies_are_right) {
    mt_tensor *t = counting(MT_INT32, SHAPE(5));
    OK(mt_copy_into(MADE(mt_slice, t, 0, 0, 4, 1), MADE(mt_slice, t, 0, 1, 5, 1)));
    HOLDS(t, SHAPE(5), 0, 0, 1, 2, 3);
    OK(mt_copy_into(MADE(mt_slice, t, 0, -1, INT64_MIN, -1), t));
    OK(mt_copy_into(t, t));
    HOLDS(t, SHAPE(5), 3, 2, 1, 0, 0);
    mt_tensor *as_floats = MADE(mt_wrap, device, MT_FLOAT32, 1, mt_tensor_shape(t), NULL,
                                mt_tensor_data(t), 0, NULL, NULL);
    OK(mt_cast_into(t, as_floats));
    HOLDS(as_floats, SHAPE(5), 3, 2, 1, 0, 0);
    mt_tensor *shifted = counting(MT_UINT8, SHAPE(4));
    if (device == MT_CPU) {
        OK(mt_to_host(MADE(mt_slice, shifted, 0, 0, 3, 1), (char *)mt_tensor_data(shifted) + 1, 3));
        HOLDS(shifted, SHAPE(4), 0, 0, 1, 2);
    }
    mt_tensor *square = counting(MT_FLOAT32, SHAPE(2, 2));
    OK(mt_copy_into(MADE(mt_transpose, square), square));
    HOLDS(square, SHAPE(2, 2), 0, 2, 1, 3);
}

TEST(EVERY_DEVICE, random_fills) {
    for (int i = 0; i < 240; i++) {
        mt_dtype dtype = all_dtypes[i % COUNT(all_dtypes)];
        shape s = i < 8 ? SHAPE(700, 400 + i) : random_shape(MT_MAX_DIMS, 5000);
        note("%s %s", mt_dtype_name(dtype), shape_text(s));
        guarded out = guarded_dirty(dtype, s, ANY_OUTPUT);
        double value = random_value(is_float(dtype) ? MT_FLOAT64 : dtype),
               wanted = rounded_to(dtype, value);
        OK(mt_fill(out.tensor, value));
        const double *got = guarded_read(&out);
        for (int64_t at = 0; at < size_of(s); at++)
            EQUAL(got[at], wanted);
        release_all();
    }
}

TEST(EVERY_DEVICE, scalars_that_do_not_fit_are_refused) {
    mt_tensor *bytes = filled(MT_UINT8, SHAPE(1), 255), *longs = empty(MT_INT64, SHAPE(2));
    REFUSED(mt_fill(bytes, 0.5), MT_ERR_INVALID_ARGUMENT, "mt_fill: 0.5 is not a whole number");
    REFUSED(mt_fill(bytes, 256), MT_ERR_INVALID_ARGUMENT, "mt_fill: 256 is out of range for uint8");
    REFUSED(mt_fill_int(bytes, -1), MT_ERR_INVALID_ARGUMENT, "-1 is out of range");
    REFUSED(mt_fill_int(empty(MT_BOOL, SCALAR), 2), MT_ERR_INVALID_ARGUMENT, "bool");
    REFUSED(mt_fill(longs, NAN), MT_ERR_INVALID_ARGUMENT, "nan is out of range");
    REFUSED(mt_fill(longs, 0x1p63), MT_ERR_INVALID_ARGUMENT, "out of range for int64");
    double value;
    int64_t integer;
    OK(mt_item(bytes, &value));
    EQUAL(value, 255);
    REFUSED(mt_item(longs, &value), MT_ERR_SHAPE, "one element, but is [2]");
    REFUSED(mt_item_int(empty(MT_FLOAT32, SCALAR), &integer), MT_ERR_DTYPE, "mt_item");
}

TEST(EVERY_DEVICE, transfers_go_both_ways_with_any_strides) {
    mt_device other = device;
    for (int i = 0; i < 120; i++) {
        shape s = random_shape(4, 3000), own = s;
        if (s.ndim > 0 && i % 3 == 0) own.sizes[0] = 1;
        device = i % 2 ? other : MT_CPU;
        guarded in = guarded_random(ONE_OF(all_dtypes), own, ANY_INPUT);
        device = i % 2 ? MT_CPU : other;
        guarded out = guarded_dirty(mt_tensor_dtype(in.tensor), s, ANY_OUTPUT);
        OK(mt_to_device_into(in.tensor, out.tensor));
        mt_tensor *moved = MADE(mt_to_device, in.tensor, device);
        EQUAL(mt_tensor_device(moved), device);
        const double *got = guarded_read(&out), *whole = values_of(moved);
        for (int64_t at = 0; at < size_of(s); at++)
            EQUAL(got[at], in.values[broadcast_index(own, s, at)]);
        for (int64_t at = 0; at < size_of(own); at++)
            EQUAL(whole[at], in.values[at]);
        release_all();
    }
    device = other;
}

TEST(EVERY_DEVICE, host_buffers_may_be_misaligned_and_reused_at_once) {
    const double values[] = {1, 2, 3, 4}, transposed[] = {1, 3, 2, 4};
    char *buffer = (char *)scratch(sizeof values + 1) + 1;
    mt_tensor *t = MADE(mt_from_host, device, MT_FLOAT64, 2, SHAPE(2, 2).sizes,
                        memcpy(buffer, values, sizeof values), sizeof values);
    memset(buffer, 0, sizeof values);
    OK(mt_to_host(MADE(mt_transpose, t), buffer, sizeof values));
    CHECK(memcmp(buffer, (const char *)transposed, sizeof values) == 0);
}

TEST(EVERY_DEVICE, bad_copies_are_refused) {
    mt_tensor *t = empty(MT_FLOAT32, SHAPE(2, 3)), *out;
    float data[6] = {0};
    REFUSED(mt_copy_into(t, empty(MT_INT32, SHAPE(2, 3))), MT_ERR_DTYPE,
            "t is float32, out is int32");
    REFUSED(mt_to_device_into(t, empty(MT_INT32, SHAPE(2, 3))), MT_ERR_DTYPE, "mt_cast");
    REFUSED(mt_copy_into(t, empty(MT_FLOAT32, SHAPE(3))), MT_ERR_SHAPE,
            "mt_copy_into: shape [2, 3] does not broadcast to [3]");
    REFUSED(mt_cast(t, 5, &out), MT_ERR_DTYPE, "5 is not a dtype");
    REFUSED(mt_to_host(t, data, 20), MT_ERR_INVALID_ARGUMENT,
            "nbytes is 20, but float32 of shape [2, 3] takes 24");
    REFUSED(mt_from_host(device, MT_FLOAT64, 1, SHAPE(6).sizes, data, sizeof data, &out),
            MT_ERR_INVALID_ARGUMENT, "takes 48");
}
