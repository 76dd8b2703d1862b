/* Rotary position embedding of one row. */
#ifndef KERNELS_CPU_NN_ROPE_H
#define KERNELS_CPU_NN_ROPE_H

#include "kernels/cpu/vec.h"

static void rope_table(void *table, const double *frequencies, int64_t pairs, double position) {
    real *cosines = table, *sines = cosines + pairs;
    for (int64_t i = 0; i < pairs; i++)
        sines[i] = (real)rope_angle(position, frequencies[i]);
    for (int64_t i = 0; i < pairs; i += LANES) {
        const int64_t count = minimum(LANES, pairs - i);
        vec cosine, sine;
        cosine_and_sine(vec_load_first(sines + i, count), &cosine, &sine);
        vec_store_first(cosines + i, count, cosine);
        vec_store_first(sines + i, count, sine);
    }
}

static void rotate(void *out, const void *in, const void *table, int64_t pairs, bool interleaved) {
    for (int64_t i = 0; i < pairs; i += LANES) {
        const int64_t count = minimum(LANES, pairs - i), first = interleaved ? 2 * i : i,
                      second = first + (interleaved ? LANES : pairs),
                      in_first = interleaved ? minimum(2 * count, LANES) : count,
                      in_second = 2 * count - in_first;
        vec a = vec_load_first((const real *)in + first, in_first),
            b = in_second > 0 ? vec_load_first((const real *)in + second, in_second) : vec_splat(0);
        if (interleaved) vec_unzip(a, b, &a, &b);
        const vec cosine = vec_load_first((const real *)table + i, count),
                  sine = vec_load_first((const real *)table + pairs + i, count);
        vec x = vec_multiply_add(a, cosine, -b * sine), y = vec_multiply_add(b, cosine, a * sine);
        if (interleaved) vec_zip(x, y, &x, &y);
        vec_store_first((real *)out + first, in_first, x);
        if (in_second > 0) vec_store_first((real *)out + second, in_second, y);
    }
}

#endif
