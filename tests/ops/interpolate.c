/* Interpolation's values, strides and gradients. The Python tests hold every mode to PyTorch's. */
#include "tests/support/gradients.h"

static mt_interpolate_options options;
static const int64_t SIZES[] = {7, 3};

TEST(EVERY_DEVICE, interpolation_doubles_a_row) {
    const mt_tensor *x = tensor_of(MT_FLOAT32, SHAPE(1, 1, 2), VALUES(0, 768));
    const int64_t four = 4;
    mt_interpolate_options o = DEFAULTS(mt_interpolate_options);
    HOLDS(MADE(mt_interpolate, x, 1, &four, &o), SHAPE(1, 1, 4), 0, 0, 768, 768);
    o.mode = MT_INTERPOLATION_LINEAR;
    HOLDS(MADE(mt_interpolate, x, 1, &four, &o), SHAPE(1, 1, 4), 0, 192, 576, 768);
    o.mode = MT_INTERPOLATION_CUBIC;
    HOLDS(MADE(mt_interpolate, x, 1, &four, &o), SHAPE(1, 1, 4), -81, 174, 594, 849);
}

static mt_tensor *resized(mt_tensor *const *in) {
    return EITHER(mt_interpolate, in[0], 2, SIZES, &options);
}

TEST(EVERY_DEVICE, interpolation_takes_any_strides_and_has_gradients) {
    for (int i = 0; i < 8; i++) {
        options = DEFAULTS(mt_interpolate_options);
        options.mode = i / 2, options.layout = i % 2 ? MT_LAYOUT_NHWC : MT_LAYOUT_NCHW,
        options.align_corners = i % 3 && i >= 4;
        const mt_dtype dtype = ONE_OF(float_dtypes);
        const guarded x = guarded_random(dtype, SHAPE(2, 3, 5, 8), ANY_INPUT);
        const mt_tensor *dense =
            MADE(mt_interpolate, tensor_of(dtype, SHAPE(2, 3, 5, 8), x.values), 2, SIZES, &options);
        const guarded out = guarded_dirty(dtype, shape_of(dense), ANY_OUTPUT);
        OK(mt_interpolate_into(x.tensor, 2, SIZES, &options, out.tensor));
        const double *got = guarded_read(&out), *wanted = values_of(dense);
        for (int64_t j = 0; j < size_of(shape_of(dense)); j++)
            NEAR(got[j], wanted[j], 16 * unit_roundoff(dtype));
        CHECK_GRADIENTS(resized, ANY(SHAPE(2, 3, 5, 8)));
    }
}

TEST(ONCE, bad_interpolation_is_refused) {
    mt_tensor *x = empty(MT_FLOAT32, SHAPE(1, 1, 2, 2)), *out;
    REFUSED(mt_interpolate(x, 1, SIZES, NULL, &out), MT_ERR_SHAPE, "each of the 1 sizes");
    REFUSED(mt_interpolate(x, 2, (int64_t[]){2, 0}, NULL, &out), MT_ERR_SHAPE, "below 1");
    mt_interpolate_options o = DEFAULTS(mt_interpolate_options);
    o.align_corners = true;
    REFUSED(mt_interpolate(x, 2, SIZES, &o, &out), MT_ERR_INVALID_ARGUMENT, "linear and cubic");
}
