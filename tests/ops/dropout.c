/* Dropout against the draw that defines it, and its gradient. */
#include "tests/support/gradients.h"

TEST(EVERY_DEVICE, dropout_follows_a_uniform_draw) {
    for (int i = 0; i < 12; i++) {
        const mt_dtype dtype = float_dtypes[i % 4];
        const shape s = random_shape(3, 5000);
        const double p = (const double[]){0.5, 0.75, 1}[i / 4];
        mt_rng rng = seeded(i), twin = rng;
        mt_tensor *draw = empty(MT_FLOAT32, s);
        OK(mt_random_uniform(&twin, 0, 1, draw));
        const guarded x = guarded_random(dtype, s, ANY_INPUT),
                      out = guarded_dirty(dtype, s, ANY_OUTPUT);
        OK(mt_dropout_into(x.tensor, p, &rng, out.tensor));
        CHECK(memcmp(&rng, &twin, sizeof rng) == 0);
        const double *got = guarded_read(&out), *uniform = values_of(draw);
        for (int64_t j = 0; j < size_of(s); j++)
            EQUAL(got[j], uniform[j] < p ? 0 : x.values[j] / (1 - p));
    }
}

static mt_tensor *dropped(mt_tensor *const *in) {
    mt_rng rng = seeded(1);
    return MADE(mt_dropout, in[0], 0.3, &rng);
}

TEST(EVERY_DEVICE, gradients_of_dropout) {
    CHECK_GRADIENTS(dropped, ANY(SHAPE(7, 9)));
}

TEST(ONCE, a_refused_dropout_draws_nothing) {
    mt_rng rng = seeded(1), before = rng;
    mt_tensor *out;
    REFUSED(mt_dropout(empty(MT_FLOAT32, SHAPE(3)), 1.5, &rng, &out), MT_ERR_INVALID_ARGUMENT,
            "p is 1.5");
    REFUSED(mt_dropout(empty(MT_INT32, SHAPE(3)), 0.5, &rng, &out), MT_ERR_DTYPE, "int32");
    CHECK(memcmp(&rng, &before, sizeof rng) == 0);
}
