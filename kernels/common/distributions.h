/* Turns random words into uniform and normal values. Every step is an operation that IEEE 754
 * rounds exactly, so a GPU thread and a vector of any width give the same bits. Those bits are
 * released: no constant and no operation here may change.
 *
 * Include it once per precision, after real.h. */

#if REAL_BITS == 32
static const real SMALLEST_UNIFORM = 1e-7f;

/* Minimax fits, by relative error: 7e-10 and 6e-9 here, 2e-18 and 3e-19 in float64. */
#define LOG_SERIES -4.0f, -1.3333364f, -0.7994958f, -0.5985158f
#define SINE_SERIES 3.1415927f, -5.16771f, 2.5500698f, -0.5982421f, 0.07756039f
#else
static const real SMALLEST_UNIFORM = 0x1p-53;

#define LOG_SERIES                                                                                 \
    -4.0, -1.333333333333353, -0.7999999999859692, -0.5714285752288646, -0.44444393955842004,      \
        -0.3636727131230511, -0.3062485741276159, -0.29621374444152576
#define SINE_SERIES                                                                                \
    3.141592653589793, -5.167712780049969, 2.550164039877294, -0.5992645293187382,                 \
        0.0821458865698926, -0.007370430478760867, 0.0004662996887609966, -2.190318538412171e-05,  \
        7.694726924408649e-07
#endif

/* x · (c[0] + c[1] x² + c[2] x⁴ + ...) */
INLINE vec odd_series(vec x, const real *c, int count) {
    vec square = x * x, sum = vec_splat(c[count - 1]);
    FOR_UNROLLED (int i = count - 2; i >= 0; i--)
        sum = vec_fma(sum, square, vec_splat(c[i]));
    return x * sum;
}

/* -2 ln a, for 0 < a < 1. With a = m · 2^e and m in [√½, √2), ln m is 2 atanh((m - 1)/(m + 1)). */
INLINE vec minus_two_log(vec a) {
    const real series[] = {LOG_SERIES};
    vec e, m = split_exponent(a, &e);
    vec of_m = odd_series((m - 1) / (m + 1), series, sizeof series / sizeof *series);
    return vec_fma(e, vec_splat((real)-1.3862943611198906), of_m);
}

/* sin πx, for |x| <= 1/2. */
INLINE vec sine_of_half_turns(vec x) {
    const real series[] = {SINE_SERIES};
    return odd_series(x, series, sizeof series / sizeof *series);
}

/* For rotary embeddings, of an angle from -1 to 1 half turns. */
INLINE void cosine_and_sine(vec angle, vec *cosine, vec *sine) {
    const vec size = vec_abs(angle), of_size = sine_of_half_turns(vec_min(1 - size, size));
    *cosine = vec_select(size == 0, vec_splat(1), sine_of_half_turns((real)0.5 - size));
    *sine = vec_select(angle < 0, -of_size, of_size);
}

/* In [0, 1), from the word's low bits. */
INLINE vec standard_uniform(vec_bits word) {
    return vec_from_bits(mantissa(word) | bits_of(1)) - 1;
}

INLINE vec uniform_value(vec_bits word, real scale, real shift, real ceiling) {
    return vec_min(standard_uniform(word) * scale + shift, vec_splat(ceiling));
}

/* Box-Muller, in two steps: from uniforms a and b, r = √(-2 ln a), then r sin 2πb and r cos 2πb. */
INLINE vec normal_radius(vec_bits a) {
    return vec_sqrt(minus_two_log(vec_max(standard_uniform(a), vec_splat(SMALLEST_UNIFORM))));
}

INLINE void normal_values(vec radius, vec_bits b, real scale, real shift, vec *first, vec *second) {
    /* 2b is a whole number of half turns, each of which flips both signs, and an exact rest. */
    vec half_turns = vec_from_bits(mantissa(b) | bits_of(2)); /* 2b + 2 */
    vec whole = half_turns + WHOLE, rest = half_turns - (whole - WHOLE);
    radius = vec_from_bits(vec_to_bits(radius) ^ vec_to_bits(whole) << (REAL_BITS - 1));
    *first = radius * sine_of_half_turns(rest) * scale + shift;
    *second = radius * sine_of_half_turns((real)0.5 - vec_abs(rest)) * scale + shift;
}

#undef LOG_SERIES
#undef SINE_SERIES
