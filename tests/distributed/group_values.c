/* What a group's exchanges give, against plain loops over every rank's values. */
#include "tests/support/ranks.h"

enum { BROADCAST = -1 };

/* Small enough that sums of three are exact in every dtype, bar uint8's, which wrap. */
static double value_of(mt_dtype dtype, int32_t owner, int64_t index) {
    const int64_t mixed = (index * 7 + index / 13 + owner * (11 + index % 5)) % 61;
    return dtype == MT_BOOL ? mixed < 20 : rounded_to(dtype, -1) == 0 ? 4.0 * mixed : mixed - 30.0;
}

static double wanted(mt_dtype dtype, mt_group_op op, int32_t root, int64_t index) {
    if (op == BROADCAST) return value_of(dtype, root, index);
    double sum = 0, greatest = -INFINITY;
    for (int32_t owner = 0; owner < ranks; owner++) {
        sum += value_of(dtype, owner, index);
        greatest = fmax(greatest, value_of(dtype, owner, index));
    }
    if (op == MT_GROUP_MAX) return greatest;
    if (op == MT_GROUP_SUM) return is_float(dtype) ? sum : wrapped_to(dtype, sum);
    return rounded_to(dtype, dtype == MT_FLOAT64 ? sum / ranks : (float)sum / (float)ranks);
}

/* Layout 1 is transposed, and 2 has every other element, backwards. */
static mt_tensor *own_tensor(mt_dtype dtype, shape s, int layout) {
    double *values = scratch(size_of(s) * sizeof *values);
    for (int64_t i = 0; i < size_of(s); i++)
        values[i] = value_of(dtype, rank, i);
    mt_tensor *plain = tensor_of(dtype, s, values), *view;
    if (layout == 0 || s.ndim < 2) return plain;
    int64_t *last = &s.sizes[s.ndim - 1], size = *last;
    if (layout == 1) {
        *last = last[-1];
        last[-1] = size;
        view = MADE(mt_transpose, empty(dtype, s));
    } else {
        *last *= 2;
        view = MADE(mt_slice, empty(dtype, s), -1, INT64_MAX, INT64_MIN, -2);
    }
    OK(mt_copy_into(plain, view));
    return view;
}

static void exchange(int count, mt_tensor *const *tensors, mt_group_op op, int32_t root) {
    OK(op == BROADCAST ? mt_group_broadcast(group, count, tensors, root)
                       : mt_group_all_reduce(group, count, tensors, op));
    for (int n = 0; n < count; n++) {
        const mt_dtype dtype = mt_tensor_dtype(tensors[n]);
        note("rank %d, operation %d, tensor %d, %s %s", rank, op, n, mt_dtype_name(dtype),
             shape_text(shape_of(tensors[n])));
        const double *got = values_of(tensors[n]);
        for (int64_t i = 0; i < mt_tensor_size(tensors[n]); i++)
            EQUAL(got[i], wanted(dtype, op, root, i));
    }
    release_all();
}

static void exchange_random_lists(void) {
    for (int turn = 0; turn < 40; turn++) {
        const mt_group_op op = turn % 4 - 1;
        mt_tensor *tensors[6];
        const int count = (int)random_in(0, COUNT(tensors));
        for (int n = 0; n < count; n++) {
            mt_dtype dtype = op == MT_GROUP_MEAN ? ONE_OF(float_dtypes) : ONE_OF(all_dtypes);
            if (op == MT_GROUP_SUM && dtype == MT_BOOL) dtype = MT_UINT8;
            tensors[n] = own_tensor(dtype, random_shape(4, 200), (turn / 4 + n + rank) % 3);
        }
        exchange(count, tensors, op, (int32_t)random_in(0, ranks - 1));
    }
}

TEST(EVERY_DEVICE, groups_exchange_any_dtypes_and_strides) {
    for (int32_t count = 1; count <= 3; count++)
        on_ranks(count, exchange_random_lists);
}

/* Its rows are larger than a bucket, smaller, and of a size that divides none. */
TEST_ON_RANKS(ONCE, 2, large_tensors_travel_in_chunks) {
    const shape shapes[] = {SHAPE(2, 1100009), SHAPE(1001, 2, 701), SHAPE(1 << 21), SHAPE(5)};
    for (mt_group_op op = BROADCAST; op <= MT_GROUP_MAX; op++) {
        mt_tensor *tensors[COUNT(shapes)];
        for (int n = 0; n < COUNT(shapes); n++)
            tensors[n] = own_tensor(n == (op & 1) ? MT_BFLOAT16 : MT_FLOAT32, shapes[n],
                                    (op + 1 + n + rank) % 3);
        exchange(COUNT(shapes), tensors, op, 1);
    }
    CHECK(transport_largest <= 4 << 20);
}

TEST_ON_RANKS(EVERY_GPU, 2, a_tensor_can_be_larger_than_a_gpus_bucket) {
    exchange(LIST(own_tensor(MT_INT64, SHAPE((1 << 22) + 3), 0)), MT_GROUP_SUM, 0);
}

TEST_ON_RANKS(EVERY_DEVICE, 3, a_maximum_keeps_nan_and_infinities) {
    for (int i = 0; i < COUNT(float_dtypes); i++) {
        double values[] = {1, 2, 3, -INFINITY, rank ? 1 : INFINITY, rank ? -INFINITY : -2};
        values[rank] = NAN;
        mt_tensor *t = tensor_of(float_dtypes[i], SHAPE(6), values);
        OK(mt_group_all_reduce(group, LIST(t), MT_GROUP_MAX));
        HOLDS(t, SHAPE(6), NAN, NAN, NAN, -INFINITY, INFINITY, -2);
    }
}

TEST_ON_RANKS(EVERY_DEVICE, 3, half_types_are_summed_in_float32) {
    mt_tensor *large = filled(MT_FLOAT16, SCALAR, 60000),
              *uneven = filled(MT_BFLOAT16, SCALAR, rank ? 1 : 256);
    OK(mt_group_all_reduce(group, LIST(large), MT_GROUP_MEAN));
    OK(mt_group_all_reduce(group, LIST(uneven), MT_GROUP_SUM));
    HOLDS(large, SCALAR, 60000);
    HOLDS(uneven, SCALAR, 258);
}

TEST_ON_RANKS(EVERY_DEVICE, 2, int64_keeps_every_bit) {
    mt_tensor *t = MADE(mt_full_int, device, MT_INT64, 0, NULL, (INT64_C(1) << 61) + rank);
    int64_t sum;
    OK(mt_group_all_reduce(group, LIST(t), MT_GROUP_SUM));
    OK(mt_item_int(t, &sum));
    CHECK(sum == (INT64_C(1) << 62) + 1);
}

TEST_ON_RANKS(EVERY_DEVICE, 3, many_gradients_are_averaged_in_one_bucket) {
    mt_tensor *parameters[100];
    for (int i = 0; i < COUNT(parameters); i++) {
        parameters[i] = filled(MT_FLOAT32, SHAPE(2), 7);
        OK(mt_set_requires_gradient(parameters[i], true));
        if (i > 0) OK(mt_set_gradient(parameters[i], filled(MT_FLOAT32, SHAPE(2), i + rank)));
    }
    check_group_works(); /* which starts NCCL */
    transport_calls = 0;
    OK(mt_group_average_gradients(group, COUNT(parameters), parameters));
    if (device == MT_CPU) EQUAL(transport_calls, 4); /* three of them votes */
    CHECK(!MADE(mt_tensor_gradient, parameters[0]));
    for (int i = 1; i < COUNT(parameters); i++) {
        HOLDS(MADE(mt_tensor_gradient, parameters[i]), SHAPE(2), i + 1, i + 1);
        HOLDS(parameters[i], SHAPE(2), 7, 7);
    }
}

TEST_ON_RANKS(EVERY_GPU, 2, ranks_and_tensors_may_be_on_any_devices) {
    for (mt_group_op op = BROADCAST; op <= MT_GROUP_MAX; op++) {
        mt_tensor *tensors[3];
        for (int n = 0; n < COUNT(tensors); n++) {
            tensors[n] = own_tensor(n ? MT_FLOAT16 : MT_FLOAT32, SHAPE(3, 4), n);
            if (rank == 1 || n == 1) tensors[n] = MADE(mt_to_device, tensors[n], MT_CPU);
        }
        exchange(COUNT(tensors), tensors, op, 1);
    }
    CHECK(rank == 1 ? !warnings[0] : !!strstr(warnings, "any rank has one on the CPU"));
}
