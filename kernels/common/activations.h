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

/* x · σ(x). For a negative x the power of two comes last, since σ(x) alone may be subnormal. */
INLINE vec vec_silu(vec x) {
    const vec t = vec_max(vec_splat(-EXP_LIMIT - 8), -vec_abs(x));
    const exp_argument a = reduce_exp(t);
    const vec m = exp_of_rest(a) + 1, q = vec_select(x < 0, t * m, x) / (scale_by_n(m, a) + 1);
    return vec_select(x < 0, scale_by_n(q, a), q);
}

INLINE vec silu_slope(vec x) {
    const vec s = vec_sigmoid(x), bell = s * (1 - s);
    return s + vec_select(bell == 0, bell, x * bell);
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

/* bench/fit_erf.py fits (t + 4) · ratio, in (t - 4) / (t + 4), up to where the tail is 0. */
INLINE normal_tail normal_tail_of(vec x) {
#if REAL_BITS == 32
    const real series[] = {0.755285177f,    -0.607896729f,  0.387133757f,
                           -0.186519404f,   0.0604416695f,  -0.0075422557f,
                           -0.00366836006f, 0.00154412757f, 0.000393370429f},
               end = 14.5f;
#else
    const real series[] = {0.75528513041575152,     -0.60789664197189208,
                           0.38713740074221953,     -0.18652185795966542,
                           0.060396574890665355,    -0.007540188966434355,
                           -0.0034796923615955425,  0.001630818453265381,
                           0.00013334424844651534,  -0.00023109490359905159,
                           -1.9078436412416759e-06, 3.5144569144966095e-05,
                           7.1497456143613798e-07,  -5.9200098333080901e-06,
                           -6.2522651099615203e-07, 1.0218547732569628e-06,
                           2.6415190204013116e-07,  -1.5658956491682135e-07,
                           -7.7208000809618694e-08, 1.6067748265845272e-08,
                           1.4617701243112195e-08,  -3.3865514874837347e-10,
                           -1.1962114162672725e-09},
               end = 39;
#endif
    const vec t = vec_min(vec_splat(end), vec_abs(x)), r = 1 / (t + 4);
    const normal_tail tail = {t, exp_of_nonpositive(t * t * (real)-0.5),
                              r * polynomial((t - 4) * r, series, sizeof series / sizeof *series)};
    return tail;
}

INLINE vec vec_gelu(vec x) {
    const normal_tail n = normal_tail_of(x);
    return vec_multiply_add(-n.t * n.ratio, n.bell, vec_relu(x));
}

/* The slopes at x and -x add up to 1. */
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

/* Any hot operation or gradient. One that takes a single input ignores b. */
INLINE vec real_operation(operation op, vec a, vec b) {
#define VALUE(NAME, name, dtypes, cost, formula, ...)                                              \
    if (op == OP_##NAME) return formula;
#define GRADIENT(NAME, name, dtypes, cost, formula, integer, saves, gradient)                      \
    if (op == OP_##NAME##_GRADIENT) return gradient;
    EACH_HOT(VALUE)
    EACH_HOT_UNARY(GRADIENT)
#undef VALUE
#undef GRADIENT
    return vec_splat(NAN);
}
