/* The losses' values, and their validation. */
#include "tests/support/gradients.h"

static double tolerance_of(mt_dtype dtype, double wanted) {
    return (unit_roundoff(dtype) + 32 * unit_roundoff(dtype == MT_FLOAT64 ? dtype : MT_FLOAT32)) *
           (fabs(wanted) + 1);
}

/* `count` is what a mean divides by. */
static void check_reduced(const mt_tensor *got, mt_reduction reduction, shape s,
                          const double *losses, double count) {
    const double *values = values_of(got);
    HAS_SHAPE(got, reduction == MT_REDUCTION_NONE ? s : SCALAR);
    double sum = 0;
    for (int64_t i = 0; i < size_of(s); sum += losses[i++])
        if (reduction == MT_REDUCTION_NONE)
            NEAR(values[i], losses[i], tolerance_of(mt_tensor_dtype(got), losses[i]));
    if (reduction == MT_REDUCTION_MEAN) sum /= count;
    if (reduction != MT_REDUCTION_NONE)
        NEAR(values[0], sum, tolerance_of(mt_tensor_dtype(got), sum));
}

TEST(EVERY_DEVICE, cross_entropy_follows_its_formula) {
    enum { SAMPLES = 5, CLASSES = 11, INNER = 3, IGNORED = 4 };
    static const mt_dtype label_dtypes[] = {MT_INT64, MT_INT32, MT_UINT8};
    for (int turn = 0; turn < 24; turn++) {
        note("turn %d", turn);
        const mt_dtype dtype = float_dtypes[turn % 4];
        mt_cross_entropy_options o = DEFAULTS(mt_cross_entropy_options);
        o.reduction = turn % 3;
        o.label_smoothing = random_in(0, 1) ? 0.125 : 0;
        o.ignore_index = IGNORED;
        const guarded x = guarded_random(dtype, SHAPE(SAMPLES, CLASSES, INNER), ANY_INPUT);
        double weights[CLASSES], labels[SAMPLES * INNER], losses[SAMPLES * INNER],
            count = 0, *chances = scratch(sizeof(double) * SAMPLES * CLASSES * INNER);
        const bool weighs = random_in(0, 1), has_labels = turn < 12;
        for (int c = 0; c < CLASSES; c++)
            weights[c] = weighs ? (c + 1) / 4.0 : 1;
        for (int i = 0; i < COUNT(labels); i++) {
            const int label = i == 0 ? IGNORED : (int)random_in(0, CLASSES - 1),
                      start = i / INNER * CLASSES * INNER + i % INNER;
            double sum = 0;
            for (int c = 0; c < CLASSES; c++)
                sum += exp(x.values[start + c * INNER]);
            labels[i] = label;
            chances[start + label * INNER] = 1;
            losses[i] = 0;
            if (has_labels && label == IGNORED) continue;
            for (int c = 0; c < CLASSES; c++)
                losses[i] += weights[c] * (log(sum) - x.values[start + c * INNER]) *
                             ((c == label) * (1 - o.label_smoothing) + o.label_smoothing / CLASSES);
            count += has_labels ? weights[label] : 1;
        }
        mt_tensor *target = has_labels
                                ? tensor_of(ONE_OF(label_dtypes), SHAPE(SAMPLES, INNER), labels)
                                : tensor_of(dtype, shape_of(x.tensor), chances);
        check_reduced(MADE(mt_cross_entropy, x.tensor, target,
                           weighs ? tensor_of(dtype, SHAPE(CLASSES), weights) : NULL, &o),
                      o.reduction, SHAPE(SAMPLES, INNER), losses, count);
    }
}

TEST(EVERY_DEVICE, cross_entropy_of_extreme_logits) {
    mt_tensor *x = tensor_of(MT_FLOAT32, SHAPE(3, 2), VALUES(1e30, 0, -INFINITY, 5, -INFINITY, 1));
    mt_cross_entropy_options o = DEFAULTS(mt_cross_entropy_options);
    o.reduction = MT_REDUCTION_NONE;
    HOLDS(MADE(mt_cross_entropy, x, tensor_of(MT_INT64, SHAPE(3), VALUES(1, 1, -100)), NULL, &o),
          SHAPE(3), (float)1e30, 0, 0);
    HOLDS(MADE(mt_cross_entropy, MADE(mt_select, x, 0, 0), filled(MT_INT32, SCALAR, 0), NULL, NULL),
          SCALAR, 0);
    HOLDS(MADE(mt_cross_entropy, x, filled(MT_INT32, SHAPE(3), -100), NULL, NULL), SCALAR, NAN);
    HOLDS(MADE(mt_cross_entropy, empty(MT_FLOAT32, SHAPE(0, 2)), empty(MT_INT32, SHAPE(0)), NULL,
               NULL),
          SCALAR, NAN);
}

TEST(EVERY_DEVICE, binary_cross_entropy_follows_its_formula) {
    const double logits[] = {-100, -30, -2, -0.0078125, 0, 0.5, 9, 30, 100},
                 targets[] = {0, 0.25, 1};
    const shape s = SHAPE(COUNT(targets), COUNT(logits));
    for (int turn = 0; turn < 24; turn++) {
        note("turn %d", turn);
        const mt_dtype dtype = float_dtypes[turn % 4];
        const double weight = turn < 12 ? 1 : 0.5, positive = turn < 12 ? 1 : 3;
        double losses[COUNT(targets) * COUNT(logits)];
        for (int i = 0; i < COUNT(losses); i++) {
            const double x = logits[i % COUNT(logits)], t = targets[i / COUNT(logits)];
            losses[i] = weight * (positive * t * log1p(exp(-x)) + (1 - t) * log1p(exp(x)));
        }
        mt_tensor *x = MADE(mt_broadcast_to, tensor_of(dtype, SHAPE(COUNT(logits)), logits), 2,
                            s.sizes),
                  *t = MADE(mt_broadcast_to, tensor_of(dtype, SHAPE(COUNT(targets), 1), targets), 2,
                            s.sizes),
                  *got = MADE(mt_binary_cross_entropy_with_logits, x, t,
                              turn < 12 ? NULL : filled(dtype, SHAPE(1, 1), weight),
                              turn < 12 ? NULL : filled(dtype, SCALAR, positive), turn % 3);
        check_reduced(got, turn % 3, s, losses, (double)size_of(s));
        /* A confident, right answer has a tiny loss, which 1 + e^-x would round away. */
        if (turn % 3 == MT_REDUCTION_NONE && mt_dtype_size(dtype) > 2)
            NEAR(values_of(got)[1], losses[1], 4 * unit_roundoff(dtype) * losses[1]);
    }
}

TEST(EVERY_DEVICE, a_label_out_of_range_is_refused) {
    mt_tensor *x = filled(MT_FLOAT32, SHAPE(2, 3), 0), *out = filled(MT_FLOAT32, SCALAR, 7);
    REFUSED_BY_THE_WAIT(
        mt_cross_entropy_into(x, tensor_of(MT_UINT8, SHAPE(2), VALUES(0, 3)), NULL, NULL, out),
        MT_ERR_INVALID_ARGUMENT, "label 3 is out of range: there are 3 classes");
    REFUSED_BY_THE_WAIT(
        mt_cross_entropy_into(x, tensor_of(MT_INT32, SHAPE(2), VALUES(-100, -1)), NULL, NULL, out),
        MT_ERR_INVALID_ARGUMENT, "label -1 is out of range");
    REFUSED_BY_THE_WAIT(
        mt_cross_entropy_into(x, filled(MT_INT64, SHAPE(2), 0x1p32), NULL, NULL, out),
        MT_ERR_INVALID_ARGUMENT, "label 4294967296 is out of range");
    if (device == MT_CPU) HOLDS(out, SCALAR, 7);
}

TEST(ONCE, bad_losses_are_refused) {
    mt_tensor *x = filled(MT_FLOAT32, SHAPE(2, 3), 0), *labels = filled(MT_INT64, SHAPE(2), 0),
              *two = empty(MT_FLOAT32, SHAPE(2)), *out;
    mt_cross_entropy_options o = DEFAULTS(mt_cross_entropy_options);
    REFUSED(mt_cross_entropy(x, NULL, NULL, &o, &out), MT_ERR_INVALID_ARGUMENT, "target is NULL");
    REFUSED(mt_cross_entropy(labels, labels, NULL, &o, &out), MT_ERR_DTYPE, "logits is int64");
    REFUSED(mt_cross_entropy(x, two, NULL, &o, &out), MT_ERR_SHAPE, "labels must be integers");
    REFUSED(mt_cross_entropy(x, empty(MT_BOOL, SHAPE(2)), NULL, &o, &out), MT_ERR_DTYPE,
            "target is bool");
    REFUSED(mt_cross_entropy(x, empty(MT_INT64, SHAPE(2, 1)), NULL, &o, &out), MT_ERR_SHAPE,
            "target is [2, 1], but must be [2]");
    REFUSED(mt_cross_entropy(x, labels, two, &o, &out), MT_ERR_SHAPE, "[3], one for each class");
    REFUSED(mt_cross_entropy(empty(MT_FLOAT32, SHAPE(2, 0)), labels, NULL, &o, &out), MT_ERR_SHAPE,
            "no classes");
    o.axis = 2;
    REFUSED(mt_cross_entropy(x, labels, NULL, &o, &out), MT_ERR_SHAPE, "axis 2 is out of range");
    o.label_smoothing = 1.5;
    REFUSED(mt_cross_entropy(x, labels, NULL, &o, &out), MT_ERR_INVALID_ARGUMENT,
            "label_smoothing is 1.5");
    REFUSED(mt_binary_cross_entropy_with_logits(x, x, NULL, NULL, 3, &out), MT_ERR_INVALID_ARGUMENT,
            "3 is not a reduction");
    REFUSED(
        mt_binary_cross_entropy_with_logits(x, empty(MT_FLOAT32, SHAPE(2, 1)), NULL, NULL, 0, &out),
        MT_ERR_SHAPE, "logits is [2, 3], target is [2, 1]");
    REFUSED(mt_binary_cross_entropy_with_logits(two, labels, NULL, NULL, 0, &out), MT_ERR_DTYPE,
            "target is int64");
    REFUSED(mt_binary_cross_entropy_with_logits(x, x, NULL, two, 0, &out), MT_ERR_SHAPE,
            "positive_weight is [2], which does not broadcast");
}

static mt_tensor *regressed(mt_tensor *const *in) {
    return MADE(mt_add, MADE(mt_mse_loss, in[0], in[1], MT_REDUCTION_MEAN),
                EITHER(mt_huber_loss, in[0], in[1], 0.75, MT_REDUCTION_NONE));
}

TEST(EVERY_DEVICE, regression_losses_and_their_gradients) {
    const mt_tensor *x = tensor_of(MT_FLOAT16, SHAPE(4), VALUES(300, 0, -1, 0)),
                    *zeros = filled(MT_FLOAT16, SHAPE(4), 0);
    HOLDS(MADE(mt_mse_loss, x, zeros, MT_REDUCTION_MEAN), SCALAR, 22496); /* 300² is no float16 */
    HOLDS(MADE(mt_l1_loss, x, zeros, MT_REDUCTION_SUM), SCALAR, 301);
    HOLDS(MADE(mt_huber_loss, x, zeros, 2, MT_REDUCTION_NONE), SHAPE(4), 598, 0, 0.5, 0);
    CHECK_GRADIENTS(regressed, ANY(SHAPE(2, 4)), ANY(SHAPE(2, 4)));
}
