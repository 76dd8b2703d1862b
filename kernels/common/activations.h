/* Activations and their slopes, and then the table's formulas. Include it once per precision, after
 * functions.h. */

INLINE vec vec_relu(vec x) {
    return vec_max(vec_splat(0), x);
}

INLINE vec vec_prelu(vec x, vec slope) {
    return vec_select(x > 0, x, x * slope);
}

/* Keeps NaN. */
INLINE vec vec_clamp(vec x, real low, real high) {
    return vec_min(vec_splat(high), vec_max(vec_splat(low), x));
}

INLINE vec zero_outside(vec value, vec x, real low, real high) {
    return vec_select((x <= low) | (x >= high), vec_splat(0), value);
}

INLINE vec vec_relu6(vec x) {
    return vec_clamp(x, 0, 6);
}

INLINE vec vec_hardsigmoid(vec x) {
    return vec_relu6(x + 3) * (real)(1.0 / 6);
}

INLINE vec vec_hardswish(vec x) {
    return vec_max(vec_splat(-3), x) * vec_hardsigmoid(x);
}

INLINE vec hardswish_gradient(vec g, vec x) {
    return vec_select(x >= 3, g, zero_outside(g * ((x + (real)1.5) * (real)(1.0 / 3)), x, -3, 3));
}

INLINE vec vec_elu(vec x) {
    return vec_select(x > 0, x, small_expm1(vec_clamp(x, -40, 0)));
}

INLINE vec vec_softplus(vec x) {
    return vec_logistic_loss(x, vec_splat(0));
}

/* x · σ(x), from t · σ(-t) with t = |x|. σ(-t) alone may be subnormal, so the fraction's two sides
 * are scaled by 2^80. */
INLINE vec vec_silu(vec x) {
    const vec t = vec_min(vec_splat(EXP_LIMIT + 8), vec_abs(x));
    exp_argument a = reduce_exp(-t);
    a.biased += 80;
    const vec power = power_of_n(a), e = vec_multiply_add(power, exp_of_rest(a), power),
              tail = t * e / (e + (real)0x1p80);
    return vec_select(x < 0, -tail, x - tail);
}

/* The slopes at x and -x add up to 1. */
INLINE vec silu_slope(vec x) {
    const vec t = vec_min(vec_splat(EXP_LIMIT), vec_abs(x)), e = exp_of_nonpositive(-t),
              r = 1 / (e + 1), below = e * r * vec_multiply_add(-t, r, vec_splat(1));
    return vec_select(x < 0, below, 1 - below);
}

/* x · tanh(softplus x) is x · n / (n + 2), with n = e^x (e^x + 2). From 20 on, that rounds to x. */
INLINE vec vec_mish(vec x) {
    const exp_argument a = reduce_exp(vec_clamp(x, -EXP_LIMIT - 8, 20));
    const vec m = exp_of_rest(a) + 1, e = scale_by_n(m, a), n = m * (e + 2);
    const vec scaled = vec_max(vec_splat(-EXP_LIMIT - 8), x) * (n / (e * (e + 2) + 2));
    return vec_select(x >= 20, x, scale_by_n(scaled, a));
}

INLINE vec mish_slope(vec x) {
    const vec t = vec_clamp(x, -EXP_LIMIT, 25), e = vec_exp(vec_min(vec_splat(20), t)),
              n = e * (e + 2), r = 1 / (n + 2);
    return n * r + t * 4 * (e * r) * ((e + 1) * r);
}

/* ---- GELU is x · Φ(x). With t = |x| that is relu(x) - t · Φ(-t), which does not cancel. ---- */

/* Φ(-t) is `bell` · `ratio`, where `bell` is e^(-t²/2). */
typedef struct {
    vec t, bell, ratio;
} normal_tail;

/* bench/fit_erf.py fits the ratio, up to where the bell is 0. */
INLINE normal_tail normal_tail_of(vec x) {
#if REAL_BITS == 32
    const real above[] = {13.1848289f, 9.16881396f, 2.93682056f, 0.39884102f},
               below[] = {26.369661f, 39.3773971f, 24.1090381f, 7.3527501f, 1}, end = 13.27f;
#else
    const real above[] = {176396.86674215007, 268057.26635861845, 201910.75983221011,
                          96621.089900290695, 32029.590886258131, 7592.0998186904217,
                          1285.8737336158265, 150.45980179785988, 11.107291993708076,
                          0.39894228039584484},
               below[] = {352793.73348430014,
                          817603.20581236028,
                          879777.62770290009,
                          580231.12067641562,
                          260479.59571610478,
                          83453.793290895177,
                          19405.719212560372,
                          3251.0493000783067,
                          378.14679359137307,
                          27.841852163460345,
                          1},
               end = 37.66;
#endif
    const int terms = sizeof above / sizeof *above;
    const vec t = vec_min(vec_splat(end), vec_abs(x));
    const normal_tail tail = {t, exp_of_minus_half(t * t),
                              polynomial(t, above, terms) / polynomial(t, below, terms + 1)};
    return tail;
}

INLINE vec vec_gelu(vec x) {
    const normal_tail n = normal_tail_of(x);
    return vec_multiply_add(-n.t * n.ratio, n.bell, vec_relu(x));
}

/* Its slopes add up as SiLU's do. */
INLINE vec gelu_slope(vec x) {
    const normal_tail n = normal_tail_of(x);
    const vec below = n.bell * vec_multiply_add(n.t, vec_splat((real)-0.3989422804014327), n.ratio);
    return vec_select(x < 0, below, 1 - below);
}

/* The tanh form takes σ(t · (LINEAR + CUBIC · t²)) for Φ(t). */
static const real GELU_LINEAR = (real)1.5957691216057308, GELU_CUBIC = (real)0.07135481627260025;

INLINE vec logistic_tail(vec t) {
    const vec e = exp_of_nonpositive(
        t * vec_multiply_add(t * t, vec_splat(-GELU_CUBIC), vec_splat(-GELU_LINEAR)));
    return e / (e + 1);
}

INLINE vec vec_gelu_tanh(vec x) {
    const vec t = vec_min(vec_splat(22), vec_abs(x));
    return vec_multiply_add(-t, logistic_tail(t), vec_relu(x));
}

INLINE vec gelu_tanh_slope(vec x) {
    const vec t = vec_min(vec_splat(22), vec_abs(x)), s = logistic_tail(t),
              below = s - t * (s * (1 - s)) * (t * t * (3 * GELU_CUBIC) + GELU_LINEAR);
    return vec_select(x < 0, below, 1 - below);
}

/* ---- The table's formulas ---- */

INLINE vec vec_times_sign(vec a, vec x) {
    return vec_select(x > 0, a, vec_select(x < 0, -a, vec_splat(0)));
}

/* A function for each hot operation and gradient. One that takes a single input ignores b. A single
 * function that chose among them would be slow to compile, as every use would inline them all. */
#define VALUE(NAME, name, dtypes, cost, formula, ...)                                              \
    INLINE vec formula_of_##NAME(vec a, UNUSED vec b) {                                            \
        return formula;                                                                            \
    }
#define GRADIENT(NAME, name, dtypes, cost, formula, integer, saves, gradient)                      \
    INLINE vec formula_of_##NAME##_GRADIENT(UNUSED vec a, UNUSED vec b) {                          \
        return gradient;                                                                           \
    }
EACH_HOT(VALUE)
EACH_HOT_UNARY(GRADIENT)
#undef VALUE
#undef GRADIENT
