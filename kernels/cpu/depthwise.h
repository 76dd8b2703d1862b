/* Depthwise convolution, one row of outputs at a time, with vectors across channels. */
#include "kernels/cpu/wishes.h"

enum { MOST_PIXELS = 8, TAPS_AT_ONCE = 3 };

/* Neighbouring windows share most of their pixels, so several taps need few more loads than one. */
INLINE void add_taps(int taps, int pixels, vec *sums, const real *in, int64_t in_pixel,
                     const real *filter, int64_t filter_tap) {
    vec weights[TAPS_AT_ONCE];
    FOR_UNROLLED (int t = 0; t < taps; t++)
        weights[t] = vec_load(filter + t * filter_tap);
    FOR_UNROLLED (int i = 0; i < pixels + taps - 1; i++, in += in_pixel) {
        vec value = vec_load(in);
        FOR_UNROLLED (int t = 0; t < taps; t++)
            if (i - t >= 0 && i - t < pixels)
                sums[i - t] = vec_accumulate(weights[t], value, sums[i - t]);
    }
}

/* One row of the windows. */
INLINE void add_row(int pixels, vec *sums, const real *in, const real *filter, int64_t taps,
                    depthwise_row r) {
    bool slides = pixels > 1 && r.in_pixel == r.in_tap;
    for (; slides && taps >= 3; taps -= 3, in += 3 * r.in_tap, filter += 3 * r.filter_tap)
        add_taps(3, pixels, sums, in, r.in_pixel, filter, r.filter_tap);
    if (slides && taps == 2) {
        add_taps(2, pixels, sums, in, r.in_pixel, filter, r.filter_tap);
        return;
    }
    for (; taps > 0; taps--, in += r.in_tap, filter += r.filter_tap)
        add_taps(1, pixels, sums, in, r.in_pixel, filter, r.filter_tap);
}

/* Some outputs whose windows meet a pixel at the same taps, through all the channels. */
INLINE void depthwise_pixels(int pixels, depthwise_row r, int64_t first, range taps) {
    const real *in = (const real *)r.in + first * r.in_pixel + taps.first * r.in_tap,
               *filter = (const real *)r.filter + taps.first * r.filter_tap;
    const vec floor = activation_floor(r.relu);
    const int wishes_in_row = pixels / 4 * (r.across.stride > 1 ? 2 : 1);
    wish_list wishes = take_wishes(r.wishes, wishes_in_row * divide_up(r.channels, LANES) * r.rows);
    for (int64_t c = 0; c < r.channels; c += LANES) {
        vec sums[MOST_PIXELS], bias = r.bias ? vec_load((const real *)r.bias + c) : vec_splat(0);
        FOR_UNROLLED (int i = 0; i < pixels; i++)
            sums[i] = bias;
        for (int64_t row = 0; row < r.rows; row++) {
            for (int i = 0; i < wishes_in_row; i++)
                grant_wish(&wishes);
            add_row(pixels, sums, in + r.in_rows[row] + c, filter + r.filter_rows[row] + c,
                    taps.count, r);
        }
        real *out = (real *)r.out + first * r.out_pixel + c;
        if (r.addend) {
            const real *addend = (const real *)r.addend + first * r.out_pixel + c;
            FOR_UNROLLED (int i = 0; i < pixels; i++, addend += r.out_pixel)
                sums[i] += vec_load_first(addend, minimum(r.channels - c, LANES));
        }
        if (r.channels - c >= LANES) {
            FOR_UNROLLED (int i = 0; i < pixels; i++, out += r.out_pixel)
                vec_store(out, vec_max(floor, sums[i]));
        } else {
            FOR_UNROLLED (int i = 0; i < pixels; i++, out += r.out_pixel)
                vec_store_first(out, r.channels - c, vec_max(floor, sums[i]));
        }
    }
}

/* Whole windows go in tiles, of which the last may overlap the one before, unless that could add
 * the addend twice. The others go alone. */
static void depthwise(const depthwise_row *r) {
    const conv_axis *a = &r->across;
    const range all = {0, a->taps};
    int64_t room = a->in + a->before - conv_reach(a, 1),
            begin = divide_up(maximum(a->before, 0), a->stride),
            end = room < 0 ? 0 : minimum(room / a->stride + 1, a->out);
    for (int64_t i = 0; i < a->out;) {
        int64_t whole = i >= begin && i < end ? end - (r->addend ? i : begin) : 0;
        if (whole >= MOST_PIXELS && end - i > MOST_PIXELS / 2) {
            depthwise_pixels(MOST_PIXELS, *r, minimum(i, end - MOST_PIXELS), all);
            i = minimum(i + MOST_PIXELS, end);
        } else if (whole >= MOST_PIXELS / 2) {
            depthwise_pixels(MOST_PIXELS / 2, *r, minimum(i, end - MOST_PIXELS / 2), all);
            i = minimum(i + MOST_PIXELS / 2, end);
        } else {
            depthwise_pixels(1, *r, i, conv_taps_within(a, i));
            i++;
        }
    }
}
