/* Scattering, and indexing by masks and several arrays. */
#include "tests/support/gradients.h"

TEST(EVERY_DEVICE, a_scatter_adds_every_duplicate_or_keeps_the_last) {
    for (int i = 0; i < 26; i++) {
        const mt_dtype dtype = all_dtypes[i / 2];
        const bool adds = i % 2;
        double at[1200], values[1200], wanted[15] = {0};
        for (int j = 0; j < 1200; j++) {
            at[j] = (double)random_in(-4, 3), values[j] = (double)random_in(0, 1);
            double *cell = &wanted[((int)at[j] + 5) % 5 * 3 + j % 2];
            *cell = adds ? *cell + values[j] : values[j];
        }
        const guarded out = guarded_dirty(dtype, SHAPE(5, 3), ANY_OUTPUT);
        OK((adds ? mt_scatter_add_into : mt_scatter_into)(
            filled(dtype, SHAPE(5, 3), 0), 0, tensor_of(MT_INT16, SHAPE(600, 2), at),
            tensor_of(dtype, SHAPE(600, 2), values), out.tensor));
        const double *got = guarded_read(&out);
        note("%s", mt_dtype_name(dtype));
        for (int j = 0; j < 15; j++)
            EQUAL(got[j], wrapped_to(dtype, wanted[j]));
    }
}

TEST(EVERY_DEVICE, masks_and_arrays_pick_and_put) {
    mt_tensor *t = counting(MT_INT32, SHAPE(2, 3)),
              *mask = tensor_of(MT_BOOL, SHAPE(2, 3), VALUES(0, 1, 0, 1, 0, 1)),
              *pairs[] = {tensor_of(MT_INT64, SHAPE(2, 1), VALUES(1, 0)),
                          tensor_of(MT_INT8, SHAPE(2), VALUES(-1, 0))},
              *out;
    HOLDS(MADE(mt_flat_nonzero, mask), SHAPE(3), 1, 3, 5);
    HOLDS(MADE(mt_index, t, 0, 1, &mask), SHAPE(3), 1, 3, 5);
    HOLDS(MADE(mt_index, t, 0, 2, pairs), SHAPE(2, 2), 5, 3, 2, 0);
    OK(mt_index_put(t, 0, 1, &mask, filled(MT_INT32, SCALAR, 9)));
    OK(mt_index_put(t, 1, 1, &pairs[1], tensor_of(MT_INT32, SHAPE(2), VALUES(7, 8))));
    HOLDS(t, SHAPE(2, 3), 8, 9, 7, 8, 4, 7);
    REFUSED(mt_index(t, 1, 1, &mask, &out), MT_ERR_SHAPE, "a mask of shape [2, 3] does not fit");
    REFUSED_BY_THE_WAIT(mt_embedding_into(pairs[1], t, -1, empty(MT_INT32, SHAPE(2, 3))),
                        MT_ERR_SHAPE, "index -1 is out of range");
}

static mt_tensor *scattered(mt_tensor *const *in) {
    const mt_tensor *at = tensor_of(MT_INT64, SHAPE(2, 3), VALUES(1, 1, 0, 3, -1, 2)),
                    *put = MADE(mt_scatter, in[0], 1, at, in[1]);
    return EITHER(mt_scatter_add, put, 1, at, MADE(mt_take_along_axis, put, at, 1));
}

TEST(EVERY_DEVICE, gradients_of_scatters) {
    CHECK_GRADIENTS(scattered, ANY(SHAPE(2, 4)), ANY(SHAPE(2, 3)));
}
