/* Exponentials, logarithms, powers and the error function. docs/numerics.md gives each function's
 * error bound. Include it once per precision, after real.h. */

/* Minimax fits. (e^r - 1 - r) / r² gives e^r - 1 within 2e-8 (2e-17 in float64), relatively.
 * (2 atanh(s) / s - 2 - 2z/3) / z², in z = s², gives atanh within 2^-36 (2^-66), as pow needs. */
#if REAL_BITS == 32
#define EXP_SERIES 0.49999997f, 0.16666542f, 0.041667204f, 0.008366647f, 0.0013882483f
#define ATANH_SERIES 0.40000153f, 0.2854708f, 0.23419853f

/* LN2_HIGH ends in enough zeros for its product with any exponent to be exact. */
static const real LN2_HIGH = 0x1.62e4p-1f, LN2_LOW = 1.4286068e-06f;
static const real TWO_THIRDS_LOW = -1.9868216e-08f, SMALLEST_NORMAL = 0x1p-126f;
static const real EXP_LIMIT = 105; /* beyond ± this, e^x rounds to 0 or infinity */
#else
#define EXP_SERIES                                                                                 \
    0.5000000000000006, 0.16666666666666588, 0.041666666666575335, 0.008333333333390196,           \
        0.0013888888932065092, 0.00019841269718098823, 2.480150463728003e-05,                      \
        2.755740776225721e-06, 2.762630322491444e-07, 2.5053927987763587e-08
#define ATANH_SERIES                                                                               \
    0.4000000000000227, 0.2857142857009169, 0.222222225213854, 0.18181784234599144,                \
        0.15386763633146058, 0.13256666679985493, 0.13197768609679394

static const real LN2_HIGH = 0x1.62e42fefa4p-1, LN2_LOW = -1.7239444525614835e-13;
static const real TWO_THIRDS_LOW = 3.700743415417188e-17, SMALLEST_NORMAL = 0x1p-1022;
static const real EXP_LIMIT = 746;
#endif

static const real TWO_THIRDS = (real)(2.0 / 3);

/* c[0] + c[1] x + c[2] x² + ... */
INLINE vec polynomial(vec x, const real *c, int count) {
    vec sum = vec_splat(c[count - 1]);
    FOR_UNROLLED (int i = count - 2; i >= 0; i--)
        sum = vec_multiply_add(sum, x, vec_splat(c[i]));
    return sum;
}

/* ---- Exponentials ---- */

/* x = n ln 2 + r, with |r| up to half of ln 2. */
typedef struct {
    vec n, rest;     /* rest is exactly x - n · LN2_HIGH */
    vec_bits biased; /* ends in n + 2 · EXPONENT_BIAS */
} exp_argument;

/* For |x| up to EXP_LIMIT. */
INLINE exp_argument reduce_exp(vec x) {
    const real rounder = WHOLE * (real)1.5 + 2 * (int)EXPONENT_BIAS;
    vec shifted = vec_multiply_add(x, vec_splat((real)1.4426950408889634), vec_splat(rounder));
    vec n = shifted - rounder;
    const exp_argument reduced = {n, vec_multiply_add(n, vec_splat(-LN2_HIGH), x),
                                  vec_to_bits(shifted)};
    return reduced;
}

/* Keeps NaN. */
INLINE vec clamp_exp(vec x) {
    return vec_min(vec_splat(EXP_LIMIT), vec_max(vec_splat(-EXP_LIMIT), x));
}

/* e^r - 1 - r + addend */
INLINE vec exp_series(vec r, vec addend) {
    const real series[] = {EXP_SERIES};
    return vec_multiply_add(r * r, polynomial(r, series, sizeof series / sizeof *series), addend);
}

/* e^r - 1 */
INLINE vec exp_of_rest(exp_argument a) {
    vec r = vec_multiply_add(a.n, vec_splat(-LN2_LOW), a.rest);
    return exp_series(r, r);
}

/* x · 2^n, in two steps, because 2^n itself may be out of range. */
INLINE vec scale_by_n(vec x, exp_argument a) {
    vec_bits half = a.biased >> 1;
    return x * vec_from_bits(half << (int)MANTISSA_BITS) *
           vec_from_bits((a.biased - half) << (int)MANTISSA_BITS);
}

INLINE vec vec_exp(vec x) {
    exp_argument a = reduce_exp(clamp_exp(x));
    return scale_by_n(exp_of_rest(a) + 1, a);
}

/* 2^n, which must not be above the range. One step below it gives 0. */
INLINE vec power_of_n(exp_argument a) {
    return vec_from_bits((a.biased - (int)EXPONENT_BIAS) << (int)MANTISSA_BITS);
}

/* e^x - 1 without cancellation, for |x| up to 40. */
INLINE vec small_expm1(vec x) {
    const exp_argument a = reduce_exp(x);
    const vec power = power_of_n(a);
    return vec_multiply_add(power, exp_of_rest(a), power - 1);
}

/* e^x for an x that is not positive, in fewer steps. Below the normal range it gives 0. */
INLINE vec exp_of_nonpositive(vec x) {
    const exp_argument a = reduce_exp(vec_max(vec_splat(-(int)EXPONENT_BIAS * LN2_HIGH), x));
    const vec power = power_of_n(a);
    return vec_multiply_add(power, exp_of_rest(a), power);
}

/* e^(-s/2), down to one step below the normal range, where it is 0. The rounding of a square s
 * outweighs that of ln 2. */
INLINE vec exp_of_minus_half(vec s) {
    const real series[] = {1, 1, EXP_SERIES}, rounder = WHOLE * (real)1.5 + (int)EXPONENT_BIAS;
    const int last = sizeof series / sizeof *series - 1;
    const vec shifted =
                  vec_multiply_add(s, vec_splat((real)-0.7213475204444817), vec_splat(rounder)),
              rest = vec_multiply_add(shifted - rounder, vec_splat(2 * LN2_HIGH + 2 * LN2_LOW), s);
    vec sum = vec_splat(series[last] / (real)((last % 2 ? -1 : 1) * (1 << last)));
    FOR_UNROLLED (int i = last - 1; i >= 0; i--)
        sum =
            vec_multiply_add(sum, rest, vec_splat(series[i] / (real)((i % 2 ? -1 : 1) * (1 << i))));
    return sum * vec_from_bits(vec_to_bits(shifted) << (int)MANTISSA_BITS);
}

/* u / (u + 2), with u = e^2|x| - 1 found without cancellation. From 20 on, that rounds to 1. */
INLINE vec vec_tanh(vec x) {
    vec u = small_expm1(vec_min(vec_splat(20), vec_abs(x)) * 2);
    return vec_from_bits(vec_to_bits(u / (u + 2)) | (vec_to_bits(x) & bits_of((real)-0.0)));
}

/* Through e^-|x|, which cannot overflow. */
INLINE vec vec_sigmoid(vec x) {
    vec e = vec_exp(-vec_abs(x));
    return vec_select(x < 0, e, vec_splat(1)) / (e + 1);
}

/* ---- Logarithms: ln(m · 2^e) = e ln 2 + 2 atanh s, with s = (m - 1)/(m + 1) ---- */

INLINE vec split_any_exponent(vec x, vec *e) {
    vec_mask is_subnormal = x < SMALLEST_NORMAL;
    vec m = split_exponent(x * vec_select(is_subnormal, vec_splat(WHOLE), vec_splat(1)), e);
    *e -= vec_select(is_subnormal, vec_splat((int)MANTISSA_BITS), vec_splat(0));
    return m;
}

INLINE vec atanh_series(vec z) {
    const real series[] = {ATANH_SERIES};
    return polynomial(z, series, sizeof series / sizeof *series);
}

/* `ordinary` where x is positive and finite, and elsewhere what ln x must be. */
INLINE vec with_log_limits(vec x, vec ordinary) {
    vec limit =
        vec_select(x == 0, vec_splat(-(real)INFINITY), vec_select(x < 0, vec_splat(NAN), x));
    return vec_select((x > 0) & (x < (real)INFINITY), ordinary, limit);
}

INLINE vec vec_log(vec x) {
    vec e, f = split_any_exponent(x, &e) - 1;
    vec s = f / (f + 2), z = s * s;
    /* 2s = f - s·f, so the leading term is the exact f, and s's rounding hardly counts. */
    vec lost = vec_multiply_add(-z, vec_multiply_add(z, atanh_series(z), vec_splat(TWO_THIRDS)), f);
    vec of_m = f - vec_multiply_add(s, lost, e * -LN2_LOW);
    return with_log_limits(x, vec_multiply_add(e, vec_splat(LN2_HIGH), of_m));
}

INLINE vec vec_weight(vec a, vec b) {
    return vec_select(a == 0, a, vec_select(b == 0, b, a * b));
}

/* -t ln σ(x) - (1 - t) ln(1 - σ(x)). The last term puts back what rounding 1 + e loses. */
INLINE vec vec_logistic_loss(vec x, vec t) {
    vec e = vec_exp(-vec_abs(x)), u = e + 1;
    return vec_weight(x, vec_select(x > 0, 1 - t, -t)) + (vec_log(u) + (e - (u - 1)) / u);
}

/* ---- Powers: e^(y ln x). The exponential magnifies an error in ln x by up to EXP_LIMIT, so these
 * carry each value as a sum of two reals. ---- */

/* a + b, adding its rounding error to *low. a is 0, or is the larger. */
INLINE vec add_exactly(vec a, vec b, vec *low) {
    vec sum = a + b;
    *low += (a - sum) + b;
    return sum;
}

/* a · b, and likewise. */
INLINE vec multiply_exactly(vec a, vec b, vec *low) {
    vec product = a * b;
    *low += vec_fma(a, b, -product);
    return product;
}

INLINE vec precise_log(vec x, vec *low) {
    vec e, m = split_any_exponent(x, &e);
    vec f = m - 1, d = m + 1, s = f / d;
    /* Twice what s lacks. 1 / (m + 1) is (1 - s) / 2. */
    vec s_low = (vec_fma(-s, d, f) - s * (m - (d - 1))) * (1 - s);
    vec z = s * s, cube_low = vec_fma(s, s, -z) * s, cube = multiply_exactly(z, s, &cube_low);
    vec c_low = vec_splat(TWO_THIRDS_LOW);
    vec c =
        add_exactly(vec_splat(TWO_THIRDS), multiply_exactly(z, atanh_series(z), &c_low), &c_low);
    *low = cube * c_low + cube_low * c + s_low * (1 + z + z * z) + e * LN2_LOW;
    vec tail = multiply_exactly(cube, c, low);
    return with_log_limits(x, add_exactly(add_exactly(e * LN2_HIGH, s + s, low), tail, low));
}

INLINE vec precise_exp(vec x, vec low) {
    vec clamped = clamp_exp(x), r_low = vec_splat(0);
    exp_argument a = reduce_exp(clamped);
    low = vec_select(clamped == x, low, vec_splat(0));
    vec r = add_exactly(a.rest, low - a.n * LN2_LOW, &r_low);
    r_low *= 1 + r;
    vec leading = add_exactly(vec_splat(1), r, &r_low);
    return scale_by_n(leading + exp_series(r, r_low), a);
}

INLINE vec power_of_half(vec x) {
    return vec_select(x == -(real)INFINITY, -x, vec_sqrt(x) + 0);
}

/* The square's rounding error is put back, unless the cube is out of range. */
INLINE vec power_of_three(vec x) {
    vec square = x * x, plain = square * x;
    vec_mask is_ordinary = (vec_abs(plain) > 0) & (vec_abs(plain) < (real)INFINITY);
    return vec_select(is_ordinary, vec_fma(square, x, vec_fma(x, x, -square) * x), plain);
}

/* As C's pow. The commonest exponents have quick formulas, whichever lanes they are in. */
INLINE vec vec_pow(vec x, vec y) {
    const vec one = vec_splat(1), infinity = vec_splat(INFINITY);
    if (vec_all(y == 2)) return x * x;
    if (vec_all(y == 1)) return x;
    if (vec_all(y == 3)) return power_of_three(x);
    if (vec_all(y == (real)0.5)) return power_of_half(x);

    vec size = vec_abs(x), low, logarithm = precise_log(size, &low);
    low *= y;
    vec exponent = multiply_exactly(y, logarithm, &low);
    vec power = vec_select((y == 0) | (size == 1), one, precise_exp(exponent, low));

    if (vec_all((x > 0) & (y != 1) & (y != 2) & (y != 3) & (y != (real)0.5))) return power;

    /* A negative x needs a whole y, and an odd one keeps its sign. */
    vec count = vec_abs(y), shifted = vec_select(count < WHOLE, count + WHOLE, count);
    vec_mask is_whole = (count >= WHOLE) | (shifted - WHOLE == count);
    vec_bits sign = vec_to_bits(x) & vec_to_bits(shifted) << (REAL_BITS - 1);
    vec of_whole = vec_select(count < 2 * WHOLE, vec_from_bits(vec_to_bits(power) | sign), power);
    vec of_fraction = vec_select((x < 0) & (x > -infinity), vec_splat(NAN), power);
    power = vec_select(is_whole, of_whole, of_fraction);
    power = vec_select(y == 1, x, power);
    power = vec_select(y == 2, x * x, vec_select(y == 3, power_of_three(x), power));
    return vec_select(y == (real)0.5, power_of_half(x), power);
}

/* ---- The error function ---- */

/* Minimax fits by bench/fit_erf.py: erf(x) / x - 1 in x², up to 1; and from there to where erf x
 * rounds to 1, ln erfc(x) in x - 1. */
INLINE vec vec_erf(vec x) {
#if REAL_BITS == 32
    const real near[] = {0.128379166f,   -0.376126271f,   0.112836002f,   -0.0268544444f,
                         0.00518953498f, -0.00080208381f, 7.88910891e-05f},
               far[] = {-1.84960553f,   -2.63896565f,    -0.843134111f,  -0.0414296544f,
                        0.00975769939f, -0.00171917535f, 0.000155409658f},
               end = 4;
#else
    const real near[] = {0.12837916709551256,     -0.37612638903183548,    0.11283791670945252,
                         -0.026866170643275993,   0.0052239776074219473,   -0.00085483259896373725,
                         0.0001205529531906098,   -1.4924744641398296e-05, 1.6447517466133359e-06,
                         -1.6209174676839467e-07, 1.3722972363016202e-08,  -7.8011839078824683e-10},
               far[] = {-1.8496055099332482,     -2.6389675142347575,     -0.84310725636038741,
                        -0.041561098005091515,   0.010033824970520628,    -0.0019778999387318028,
                        0.00023731145212591224,  2.6309371865537036e-05,  -2.7222632582268805e-05,
                        9.7016196320364178e-06,  -2.1592708910806852e-06, 2.2201715951021381e-07,
                        5.0834163679476542e-08,  -3.1708758461012106e-08, 8.4926696777612783e-09,
                        -1.4376013961754999e-09, 1.5715367868729572e-10,  -1.0172773454586227e-11,
                        2.9678061017903836e-13},
               end = 6;
#endif
    const vec size = vec_min(vec_splat(end), vec_abs(x));
    const vec small = vec_multiply_add(
                  size, polynomial(size * size, near, sizeof near / sizeof *near), size),
              large = 1 - vec_exp(polynomial(size - 1, far, sizeof far / sizeof *far));
    return vec_from_bits(vec_to_bits(vec_select(size < 1, small, large)) |
                         (vec_to_bits(x) & bits_of((real)-0.0)));
}

#undef EXP_SERIES
#undef ATANH_SERIES
