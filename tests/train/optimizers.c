/* The optimisers against their published formulas, and their validation. */
#include "tests/support/gradients.h"

static mt_optimizer_options options_for(mt_optimizer_kind kind) {
    mt_optimizer_options o = DEFAULTS(mt_optimizer_options);
    o.kind = kind;
    return o;
}

typedef struct {
    double first, second;
} moments;

static double stepped(const mt_optimizer_options *o, int step, double p, double g, moments *m) {
    g += o->weight_decay * p;
    if (o->kind == MT_OPTIMIZER_SGD) {
        m->first = step == 1 ? g : o->momentum * m->first + (1 - o->dampening) * g;
        return p - o->learning_rate * (o->momentum == 0 ? g
                                       : o->nesterov    ? g + o->momentum * m->first
                                                        : m->first);
    }
    m->first = o->beta1 * m->first + (1 - o->beta1) * g;
    const double mean = m->first / (1 - pow(o->beta1, step));
    if (o->kind == MT_OPTIMIZER_ADAMAX) {
        m->second = fmax(o->beta2 * m->second, fabs(g) + o->epsilon);
        return p - o->learning_rate * mean / m->second;
    }
    m->second = o->beta2 * m->second + (1 - o->beta2) * g * g;
    return p - o->learning_rate * mean / (sqrt(m->second / (1 - pow(o->beta2, step))) + o->epsilon);
}

static void check_steps(mt_optimizer_options o, mt_dtype dtype, shape s, layout how) {
    const guarded p = guarded_random(dtype, s, how);
    mt_optimizer *optimizer;
    OK(mt_optimizer_create(1, (mt_tensor *[]){leaf(p.tensor)}, &o, &optimizer));
    moments *m = scratch(size_of(s) * sizeof *m);
    const double *before = p.values,
                 error = 4 * unit_roundoff(dtype) +
                         64 * unit_roundoff(dtype == MT_FLOAT64 ? dtype : MT_FLOAT32);
    for (int step = 1; step <= 4; step++) {
        OK(mt_optimizer_step(optimizer)); /* with no gradient, it must not count */
        o.learning_rate = 0.25 / step;
        OK(mt_optimizer_set_options(optimizer, &o));
        const guarded g = guarded_random(dtype, s, how == DENSE ? DENSE : ANY_INPUT);
        OK(mt_set_gradient(p.tensor, g.tensor));
        OK(mt_optimizer_step(optimizer));
        OK(mt_optimizer_clear_gradients(optimizer));
        const double *after = guarded_read(&p), *gradient = guarded_read(&g);
        for (int64_t i = 0; i < size_of(s); i++) {
            EQUAL(gradient[i], g.values[i]);
            NEAR(after[i], stepped(&o, step, before[i], g.values[i], &m[i]), error);
        }
        before = after;
    }
    mt_optimizer_release(optimizer);
    release_all();
}

TEST(EVERY_DEVICE, optimizers_follow_their_formulas) {
    for (int turn = 0; turn < 6 * 6; turn++) {
        note("turn %d", turn);
        const int variant = turn % 6, manner = turn / 6;
        mt_optimizer_options o = options_for(variant < 4 ? MT_OPTIMIZER_SGD : variant - 3);
        o.momentum = variant > 0 && variant < 4 ? 0.75 : 0;
        o.dampening = variant == 2 ? 0.25 : 0;
        o.nesterov = variant == 3;
        o.weight_decay = manner % 2 ? 0.125 : 0;
        o.beta2 = 0.875;
        o.epsilon = 0.125;
        if (manner < 4)
            check_steps(o, float_dtypes[manner], random_shape(4, 300), ANY_OUTPUT);
        else
            check_steps(o, manner == 4 ? MT_FLOAT32 : MT_FLOAT64, SHAPE(3, 391), DENSE);
    }
}

/* In float16, the default epsilon and these squares would be 0. */
TEST(EVERY_DEVICE, adam_keeps_its_moments_in_float32) {
    mt_tensor *p = leaf(filled(MT_FLOAT16, SHAPE(2), 1));
    mt_optimizer_options o = options_for(MT_OPTIMIZER_ADAM);
    o.learning_rate = 0.25;
    mt_optimizer *optimizer;
    OK(mt_optimizer_create(1, &p, &o, &optimizer));
    OK(mt_set_gradient(p, tensor_of(MT_FLOAT16, SHAPE(2), VALUES(0, 0x1p-12))));
    OK(mt_optimizer_step(optimizer));
    OK(mt_optimizer_step(optimizer));
    HOLDS(p, SHAPE(2), 1, 0.5);
    mt_optimizer_release(optimizer);
}

TEST(ONCE, a_step_is_a_write) {
    mt_tensor *p = leaf(counting(MT_FLOAT32, SHAPE(2, 2))), *loss = total(MADE(mt_multiply, p, p));
    mt_optimizer_options o = options_for(MT_OPTIMIZER_SGD);
    o.learning_rate = 1;
    mt_optimizer *optimizer;
    OK(mt_optimizer_create(1, &p, &o, &optimizer));
    OK(mt_set_gradient(p, MADE(mt_transpose, p)));
    OK(mt_optimizer_step(optimizer));
    HOLDS(p, SHAPE(2, 2), 0, -1, 1, 0);
    REFUSED(mt_backward(loss, NULL), MT_ERR_GRADIENT, "overwritten");
    mt_optimizer_release(optimizer);
}

TEST(ONCE, a_step_that_runs_out_of_memory_changes_nothing) {
    mt_tensor *p[] = {leaf(filled(MT_FLOAT32, SHAPE(1), 1)),
                      leaf(filled(MT_FLOAT32, SHAPE(4096), 1))};
    const mt_optimizer_options o = options_for(MT_OPTIMIZER_ADAM);
    mt_optimizer *optimizer;
    OK(mt_optimizer_create(2, p, &o, &optimizer));
    OK(mt_backward(total(MADE(mt_add, p[0], p[1])), NULL));
    OK(mt_memory_set_limit(MT_CPU, memory_of(MT_CPU).in_use + 1024));
    REFUSED(mt_optimizer_step(optimizer), MT_ERR_OUT_OF_MEMORY, "out of memory");
    HOLDS(p[0], SHAPE(1), 1);
    OK(mt_memory_set_limit(MT_CPU, MT_NO_LIMIT));
    OK(mt_optimizer_step(optimizer));
    NEAR(values_of(p[0])[0], 0.999, 1e-7);
    mt_optimizer_release(optimizer);
}

static void check_refused(mt_optimizer *optimizer, mt_optimizer_options o, const char *words) {
    REFUSED(mt_optimizer_set_options(optimizer, &o), MT_ERR_INVALID_ARGUMENT, words);
    OK(mt_optimizer_get_options(optimizer, &o, sizeof o));
    const mt_optimizer_options defaults = options_for(MT_OPTIMIZER_SGD);
    CHECK(o.kind == defaults.kind && o.learning_rate == defaults.learning_rate && !o.nesterov);
}

TEST(ONCE, bad_optimizers_are_refused) {
    mt_tensor *p = leaf(filled(MT_FLOAT32, SHAPE(1), 1));
    const struct {
        mt_tensor *second;
        mt_status status;
        const char *words;
    } table[] = {
        {NULL, MT_ERR_INVALID_ARGUMENT, "parameters[1] is NULL"},
        {p, MT_ERR_INVALID_ARGUMENT, "is parameters[0] again"},
        {MADE(mt_exp, p), MT_ERR_INVALID_ARGUMENT, "is a result of mt_exp"},
        {empty(MT_INT32, SCALAR), MT_ERR_DTYPE, "parameters[1] is int32"},
        {MADE(mt_broadcast_to, p, 1, (int64_t[]){2}), MT_ERR_INVALID_ARGUMENT, "overlaps itself"}};
    mt_optimizer *optimizer;
    for (int i = 0; i < COUNT(table); i++)
        REFUSED(mt_optimizer_create(2, (mt_tensor *[]){p, table[i].second}, NULL, &optimizer),
                table[i].status, table[i].words);
    REFUSED(mt_optimizer_create(0, &p, NULL, &optimizer), MT_ERR_INVALID_ARGUMENT, "0 parameters");

    OK(mt_optimizer_create(1, &p, NULL, &optimizer));
    mt_optimizer_options o = options_for(MT_OPTIMIZER_ADAM);
    check_refused(optimizer, o, "the optimiser is SGD, and cannot become Adam");
    o.momentum = 0.9;
    check_refused(optimizer, o, "Adam has beta1 instead");
    o.nesterov = true;
    o.dampening = 0.5;
    check_refused(optimizer, o, "nesterov needs momentum and no dampening");
    o.nesterov = 2;
    check_refused(optimizer, o, "nesterov is 2, but must be 0 or 1");
    o.beta2 = 1;
    check_refused(optimizer, o, "beta2 is 1, but must be at least 0 and below 1");
    o.learning_rate = NAN;
    check_refused(optimizer, o, "learning_rate is nan");
    o.kind = 4;
    check_refused(optimizer, o, "options->kind is 4");
    mt_optimizer_release(optimizer);
}
