/* Layer, RMS and group normalisation against their formulas, their gradients, and their validation.
 */
#include "tests/support/gradients.h"

TEST(EVERY_DEVICE, rms_norms_follow_their_formula) {
    const shape s = SHAPE(3, 2, 37);
    for (int i = 0; i < 8; i++) {
        const mt_dtype dtype = float_dtypes[i % 4];
        const int32_t ndim = 1 + i / 4;
        const int64_t length = ndim == 1 ? 37 : 74;
        double values[222], weights[74];
        for (int j = 0; j < 222; j++)
            weights[j % 74] = (double)random_in(-8, 8) / 4, values[j] = (double)random_in(-99, 99);
        const mt_tensor *weight = tensor_of(dtype, ndim == 1 ? SHAPE(37) : SHAPE(2, 37), weights);
        const double *got = values_of(
            MADE(mt_rms_norm, tensor_of(dtype, s, values), ndim, s.sizes + 3 - ndim, weight, 50));
        for (int64_t j = 0; j < 222; j++) {
            double sum = 0;
            for (int64_t k = j - j % length; k < j - j % length + length; k++)
                sum += values[k] * values[k];
            const double wanted = values[j] / sqrt(sum / (double)length + 50) * weights[j % length];
            NEAR(got[j], wanted,
                 (mt_dtype_size(dtype) == 2 ? 1.01 : 8) * unit_roundoff(dtype) * fabs(wanted));
        }
    }
}

TEST(EVERY_DEVICE, norms_hold_at_any_scale) {
    const int64_t two = 2;
    const mt_tensor *x = tensor_of(MT_FLOAT32, SHAPE(2, 2), VALUES(3e30, -3e30, 2e-30, 2e-30));
    HOLDS(MADE(mt_rms_norm, x, 1, &two, NULL, 0), SHAPE(2, 2), 1, -1, 1, 1);
    HOLDS(MADE(mt_rms_norm, filled(MT_FLOAT16, SHAPE(2), 0), 1, &two, NULL, 1e-6), SHAPE(2), 0, 0);
    HOLDS(MADE(mt_rms_norm, tensor_of(MT_FLOAT16, SHAPE(2), VALUES(300, -400)), 1, &two, NULL, 0),
          SHAPE(2), rounded_to(MT_FLOAT16, 0.8485), rounded_to(MT_FLOAT16, -1.1314));
    HOLDS(MADE(mt_layer_norm, x, 1, &two, NULL, NULL, 1e-30), SHAPE(2, 2), 1, -1, 0, 0);
    HOLDS(MADE(mt_layer_norm, tensor_of(MT_FLOAT32, SHAPE(2), VALUES(1e7, 1e7 + 1)), 1, &two, NULL,
               NULL, 0),
          SHAPE(2), -1, 1);
    HAS_SHAPE(MADE(mt_rms_norm, empty(MT_FLOAT32, SHAPE(0, 2)), 1, &two, NULL, 0), SHAPE(0, 2));
}

/* A layer norm over [channels, area] is a group norm of one group, with other weights. */
TEST(EVERY_DEVICE, layer_and_group_norms_follow_their_formula) {
    for (int i = 0; i < 32; i++) {
        const mt_dtype dtype = float_dtypes[i % 4];
        const bool is_grouped = i / 4 % 2;
        const int64_t area = (const int64_t[]){1, 7, 64, 1501}[i / 8],
                      length = (is_grouped ? 2 : 6) * area;
        const shape s = SHAPE(3, 6, area), each = is_grouped ? SHAPE(6) : SHAPE(6, area);
        const guarded x = guarded_random(dtype, s, ANY_INPUT),
                      weight = guarded_random(dtype, each, ANY_INPUT),
                      bias = guarded_random(dtype, each, ANY_INPUT),
                      out = guarded_dirty(dtype, s, ANY_OUTPUT);
        OK(is_grouped
               ? mt_group_norm_into(x.tensor, 3, weight.tensor, bias.tensor, 0.25, out.tensor)
               : mt_layer_norm_into(x.tensor, 2, each.sizes, weight.tensor, bias.tensor, 0.25,
                                    out.tensor));
        const double *got = guarded_read(&out);
        for (int64_t start = 0; start < size_of(s); start += length) {
            long double mean = 0, variance = 0;
            for (int64_t j = start; j < start + length; j++)
                mean += x.values[j] / (long double)length;
            for (int64_t j = start; j < start + length; j++)
                variance += (x.values[j] - mean) * (x.values[j] - mean) / length;
            for (int64_t j = start; j < start + length; j++) {
                const int64_t at = is_grouped ? j / area % 6 : j - start;
                const double wanted =
                    (double)((x.values[j] - mean) / sqrtl(variance + 0.25)) * weight.values[at] +
                    bias.values[at];
                NEAR(got[j], wanted,
                     unit_roundoff(dtype) * (mt_dtype_size(dtype) == 2 ? fabs(wanted) + 0.01 : 64));
            }
        }
    }
}

static mt_tensor *by_layer(mt_tensor *const *in) {
    const shape s = shape_of(in[1]);
    return EITHER(mt_layer_norm, in[0], 1, s.sizes, in[1], in[2], 0.25);
}

static mt_tensor *by_group(mt_tensor *const *in) {
    return EITHER(mt_group_norm, in[0], 2, in[1], in[2], 0.25);
}

static mt_tensor *normalized(mt_tensor *const *in) {
    return EITHER(mt_rms_norm, in[0], 2, (const int64_t[]){2, 5}, in[1], 0.25);
}

TEST(EVERY_DEVICE, gradients_of_row_norms) {
    CHECK_GRADIENTS(by_layer, ANY(SHAPE(70, 37)), ANY(SHAPE(37)), ANY(SHAPE(37)));
    CHECK_GRADIENTS(by_group, ANY(SHAPE(3, 4, 19)), ANY(SHAPE(4)), ANY(SHAPE(4)));
    CHECK_GRADIENTS(normalized, ANY(SHAPE(3, 2, 5)), ANY(SHAPE(2, 5)));
}

TEST(ONCE, bad_row_norms_are_refused) {
    mt_tensor *x = empty(MT_FLOAT32, SHAPE(2, 3)), *out;
    const int64_t *sizes = (const int64_t[]){1, 2, 3};
    REFUSED(mt_rms_norm(x, 1, sizes + 1, NULL, 0, &out), MT_ERR_SHAPE, "normalized_shape is [2]");
    REFUSED(mt_rms_norm(x, 3, sizes, NULL, 0, &out), MT_ERR_SHAPE, "last sizes of x, [2, 3]");
    REFUSED(mt_group_norm(x, 2, NULL, NULL, 0, &out), MT_ERR_SHAPE, "2 groups divide");
    REFUSED(mt_rms_norm(x, 0, NULL, NULL, 0, &out), MT_ERR_SHAPE, "one or more");
    REFUSED(mt_rms_norm(x, 1, sizes + 2, x, 0, &out), MT_ERR_SHAPE, "weight is [2, 3]");
    REFUSED(mt_rms_norm(x, 1, sizes + 2, NULL, -1, &out), MT_ERR_INVALID_ARGUMENT, "epsilon is -1");
    REFUSED(mt_rms_norm(empty(MT_INT32, SHAPE(3)), 1, sizes + 2, NULL, 0, &out), MT_ERR_DTYPE,
            "int32");
}
