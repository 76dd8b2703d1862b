/* Attention against its formula, what stays hidden, its gradients, and its validation. */
#include "tests/support/gradients.h"

typedef struct {
    int64_t batch, heads, key_heads, queries, keys, size, value_size;
    bool is_causal;
    guarded q, k, v, mask, lengths;
} problem;

static double mask_at(const problem *p, int64_t head, int64_t i, int64_t j) {
    if (!p->mask.tensor) return 0;
    const double value = p->mask.values[broadcast_index(
        shape_of(p->mask.tensor), SHAPE(p->batch, p->heads, p->queries, p->keys),
        (head * p->queries + i) * p->keys + j)];
    return mt_tensor_dtype(p->mask.tensor) != MT_BOOL ? value : value != 0 ? 0 : -INFINITY;
}

/* `head` counts through the batch. */
static void attend_plainly(const problem *p, int64_t head, int64_t i, double *row) {
    const int64_t first = head / (p->heads / p->key_heads) * p->keys,
                  valid = p->lengths.tensor ? (int64_t)p->lengths.values[head / p->heads] : p->keys,
                  last = p->lengths.tensor ? valid - p->queries + i : i;
    double sum = 0;
    memset(row, 0, p->value_size * sizeof *row);
    for (int64_t j = 0; j < valid && (!p->is_causal || j <= last); j++) {
        double score = 0;
        for (int64_t d = 0; d < p->size; d++)
            score += p->q.values[(head * p->queries + i) * p->size + d] *
                     p->k.values[(first + j) * p->size + d];
        const double weight = exp(score / sqrt((double)p->size) + mask_at(p, head, i, j));
        sum += weight;
        for (int64_t d = 0; d < p->value_size; d++)
            row[d] += weight * p->v.values[(first + j) * p->value_size + d];
    }
    for (int64_t d = 0; sum > 0 && d < p->value_size; d++)
        row[d] /= sum;
}

static problem random_problem(mt_dtype dtype) {
    static const int64_t queries[] = {1, 2, 8, 9, 33, 70}, keys[] = {1, 5, 64, 67, 150, 600},
                         sizes[] = {1, 7, 16, 40, 64, 130};
    problem p = {random_in(1, 2), .key_heads = random_in(1, 2),
                 ONE_OF(queries), ONE_OF(keys),
                 ONE_OF(sizes),   ONE_OF(sizes),
                 random_in(0, 1)};
    if (p.keys > 150) p.queries = random_in(1, 4);
    p.heads = p.key_heads * random_in(1, 2);
    p.q = guarded_random(dtype, SHAPE(p.batch, p.heads, p.queries, p.size), ANY_INPUT);
    p.k = guarded_random(dtype, SHAPE(p.batch, p.key_heads, p.keys, p.size), ANY_INPUT);
    p.v = guarded_random(dtype, SHAPE(p.batch, p.key_heads, p.keys, p.value_size), ANY_INPUT);
    const shape masks[] = {SHAPE(p.queries, p.keys), SHAPE(p.batch, 1, 1, p.keys),
                           SHAPE(p.heads, p.queries, 1)};
    if (random_in(0, 2))
        p.mask = guarded_random(random_in(0, 1) ? MT_BOOL : dtype, ONE_OF(masks), ANY_INPUT);
    if (random_in(0, 1)) {
        p.lengths.values = scratch(2 * sizeof(double));
        p.lengths.values[0] = (double)random_in(0, p.keys), p.lengths.values[1] = (double)p.keys;
        p.lengths.tensor =
            tensor_of(random_in(0, 1) ? MT_INT32 : MT_INT64, SHAPE(p.batch), p.lengths.values);
    }
    return p;
}

TEST(EVERY_DEVICE, attention_follows_its_formula) {
    for (int trial = 0; trial < (device == MT_CPU ? 200 : 40); trial++) {
        const mt_dtype dtype = float_dtypes[trial % 4];
        const problem p = random_problem(dtype);
        const shape s = SHAPE(p.batch, p.heads, p.queries, p.value_size);
        note("trial %d, %s", trial, shape_text(s));
        mt_attention_options o = DEFAULTS(mt_attention_options);
        o.is_causal = p.is_causal;
        const guarded out = guarded_dirty(dtype, s, ANY_OUTPUT);
        OK(mt_attention_into(p.q.tensor, p.k.tensor, p.v.tensor, p.mask.tensor, p.lengths.tensor,
                             &o, out.tensor));
        const double *got = guarded_read(&out);
        double row[130];
        for (int64_t i = 0; i < size_of(s) / p.value_size; i++) {
            attend_plainly(&p, i / p.queries, i % p.queries, row);
            /* Values are within ±2. */
            for (int64_t d = 0; d < p.value_size; d++)
                NEAR(got[i * p.value_size + d], row[d],
                     (mt_dtype_size(dtype) == 2 ? 2.1 : 100) * unit_roundoff(dtype));
        }
        release_all();
    }
}

TEST(EVERY_DEVICE, grouped_heads_share_a_value_head_in_runs) {
    const mt_tensor *v = counting(MT_FLOAT32, SHAPE(1, 2, 1, 1));
    HOLDS(MADE(mt_attention, filled(MT_FLOAT32, SHAPE(1, 4, 1, 1), 1), v, v, NULL, NULL, NULL),
          SHAPE(1, 4, 1, 1), 0, 0, 1, 1);
}

TEST(EVERY_DEVICE, one_query_on_a_cache_sees_all_its_valid_keys) {
    mt_tensor *cache = filled(MT_FLOAT32, SHAPE(2, 1, 4, 1), NAN);
    OK(mt_write_cache(cache, counting(MT_INT64, SHAPE(1)),
                      filled(MT_FLOAT32, SHAPE(2, 1, 1, 1), 2)));
    OK(mt_write_cache(cache, tensor_of(MT_INT32, SHAPE(2, 1), VALUES(1, 3)),
                      filled(MT_FLOAT32, SHAPE(2, 1, 1, 1), 6)));
    HOLDS(cache, SHAPE(2, 1, 4, 1), 2, 6, NAN, NAN, 2, NAN, NAN, 6);
    mt_attention_options o = DEFAULTS(mt_attention_options);
    o.is_causal = true;
    const mt_tensor *q = filled(MT_FLOAT32, SHAPE(2, 1, 1, 1), 0),
                    *lengths = tensor_of(MT_INT64, SHAPE(2), VALUES(2, 1));
    HOLDS(MADE(mt_attention, q, cache, cache, NULL, lengths, &o), SHAPE(2, 1, 1, 1), 4, 2);
}

/* The result and the three gradients, with `poison` in key 2, its value, and the blind query 1. */
static void attend_past(double poison, mt_dtype dtype, int64_t queries, mt_dtype mask_dtype,
                        const double **results) {
    mt_tensor *in[3], *mask = filled(mask_dtype, SHAPE(queries, 70), mask_dtype == MT_BOOL);
    for (int i = 0; i < 3; i++) {
        mt_rng rng = seeded(i);
        in[i] = empty(dtype, SHAPE(1, 2, i ? 70 : queries, 16));
        OK(mt_random_normal(&rng, 0, 1, in[i]));
        OK(mt_fill(MADE(mt_select, in[i], 2, i ? 2 : 1), poison));
        leaf(in[i]);
    }
    for (int32_t axis = 0; axis < 2; axis++)
        OK(mt_fill(MADE(mt_select, mask, axis, 1 + axis), mask_dtype == MT_BOOL ? 0 : -INFINITY));
    const mt_tensor *y = MADE(mt_attention, in[0], in[1], in[2], mask, NULL, NULL);
    OK(mt_backward(total(y), NULL));
    results[3] = values_of(y);
    for (int i = 0; i < 3; i++)
        results[i] = values_of(gradient_of(in[i]));
}

TEST(EVERY_DEVICE, nothing_in_a_hidden_key_reaches_a_result_or_a_gradient) {
    for (int i = 0; i < 8; i++) {
        const mt_dtype dtype = i & 1 ? MT_FLOAT32 : MT_FLOAT64,
                       mask_dtype = i & 2 ? MT_BOOL : dtype;
        const int64_t queries = i & 4 ? 3 : 20;
        const double *clean[4], *got[4];
        attend_past(0, dtype, queries, mask_dtype, clean);
        attend_past(i % 3 ? NAN : INFINITY, dtype, queries, mask_dtype, got);
        for (int which = 0; which < 4; which++) {
            note("case %d, tensor %d", i, which);
            for (int64_t j = 0; j < (which % 3 ? 70 : queries) * 2 * 16; j++) {
                CHECK(isfinite(got[which][j]));
                NEAR(got[which][j], clean[which][j], 100 * unit_roundoff(dtype));
            }
        }
        for (int d = 0; d < 16; d++)
            EQUAL(got[3][16 + d], 0);
    }
}

TEST(EVERY_DEVICE, a_nan_reaches_only_the_queries_that_see_it) {
    mt_attention_options o = DEFAULTS(mt_attention_options);
    o.is_causal = true;
    for (int i = 0; i < 8; i++) {
        const shape s = SHAPE(1, 1, 80, 16);
        mt_tensor *x = filled(float_dtypes[i / 2], s, 1), *bad = filled(float_dtypes[i / 2], s, 1);
        OK(mt_fill(MADE(mt_select, bad, 2, 40), NAN));
        const double *got =
            values_of(MADE(mt_attention, x, i % 2 ? bad : x, i % 2 ? x : bad, NULL, NULL, &o));
        for (int j = 0; j < 80 * 16; j++)
            NEAR(got[j], j / 16 < 40 ? 1 : NAN, 1e-6);
    }
}

static mt_attention_options options;

static mt_tensor *attended(mt_tensor *const *in) {
    mt_rng rng = seeded(3);
    mt_attention_options o = options;
    o.rng = &rng;
    const mt_tensor *lengths = filled(MT_INT32, SHAPE(1), (double)shape_of(in[1]).sizes[2] - 1);
    if (o.dropout > 0)
        return MADE(mt_attention, in[0], in[1], in[2], in[3], o.is_causal ? lengths : NULL, &o);
    return EITHER(mt_attention, in[0], in[1], in[2], in[3], o.is_causal ? lengths : NULL, &o);
}

TEST(EVERY_DEVICE, gradients_of_attention) {
    options = DEFAULTS(mt_attention_options);
    for (int i = 0; i < 4; i++) {
        const int64_t queries = i % 2              ? 3
                                : device == MT_CPU ? 70
                                                   : 18,
                      keys = device == MT_CPU ? 75 : 35;
        options.is_causal = i / 2, options.dropout = i % 3 ? 0.3 : 0;
        CHECK_GRADIENTS(attended, ANY(SHAPE(1, 4, queries, 5)), ANY(SHAPE(1, 2, keys, 5)),
                        ANY(SHAPE(1, 2, keys, 3)), ANY(SHAPE(queries, keys)));
    }
}

/* With equal scores and the identity for values, the result is the weights. */
TEST(EVERY_DEVICE, attention_drops_its_share_of_weights_and_advances) {
    const mt_tensor *zeros = filled(MT_FLOAT32, SHAPE(1, 1, 64, 1), 0),
                    *ramp = counting(MT_FLOAT32, SHAPE(1, 1, 1, 64)),
                    *identity =
                        MADE(mt_cast, MADE(mt_equal, ramp, MADE(mt_transpose, ramp)), MT_FLOAT32);
    mt_rng rng = seeded(1);
    mt_attention_options o = DEFAULTS(mt_attention_options);
    o.dropout = 0.75, o.rng = &rng;
    const mt_tensor *first = MADE(mt_attention, zeros, zeros, identity, NULL, NULL, &o);
    const double *got = values_of(first);
    int kept = 0;
    for (int i = 0; i < 4096; i++)
        CHECK(got[i] == 0 || got[i] == 1.0 / 16), kept += got[i] != 0;
    NEAR(kept, 1024, 110); /* four deviations */
    CHECK(!same_bytes(first, MADE(mt_attention, zeros, zeros, identity, NULL, NULL, &o)));
}

TEST(EVERY_ISA, attention_has_the_same_bits_on_any_number_of_threads) {
    for (int64_t queries = 1; queries <= 300; queries += 299) {
        const mt_tensor *results[2][4];
        const guarded q = guarded_random(MT_FLOAT32, SHAPE(1, 2, queries, 32), DENSE),
                      k = guarded_random(MT_FLOAT32, SHAPE(1, 1, 1500, 32), DENSE);
        for (int i = 0; i < 2; i++) {
            OK(mt_set_num_threads(i ? 5 : 1));
            mt_tensor *in[] = {leaf(MADE(mt_copy, q.tensor)), leaf(MADE(mt_copy, k.tensor)),
                               leaf(MADE(mt_copy, k.tensor))};
            results[i][3] = MADE(mt_attention, in[0], in[1], in[2], NULL, NULL, NULL);
            OK(mt_backward(results[i][3], q.tensor));
            for (int j = 0; j < 3; j++)
                results[i][j] = gradient_of(in[j]);
        }
        for (int j = 0; j < 4; j++)
            CHECK(same_bytes(results[0][j], results[1][j]));
    }
}

TEST(EVERY_DEVICE, attention_never_holds_all_its_scores) {
    const int64_t length = device == MT_CPU ? 4096 : 384;
    const mt_tensor *x = leaf(filled(MT_FLOAT32, SHAPE(1, 1, length, 4), 1));
    OK(mt_set_num_threads(2));
    OK(mt_memory_reset_peak(device));
    OK(mt_backward(total(MADE(mt_attention, x, x, x, NULL, NULL, NULL)), NULL));
    CHECK((int64_t)memory_of(device).peak < length * length);
}

TEST(EVERY_DEVICE, bad_attention_is_refused) {
    mt_tensor *x = filled(MT_FLOAT32, SHAPE(1, 2, 3, 4), 0),
              *odd = empty(MT_FLOAT32, SHAPE(1, 3, 3, 4)), *out;
    REFUSED(mt_attention(odd, x, x, NULL, NULL, NULL, &out), MT_ERR_SHAPE,
            "k's heads must divide q's");
    REFUSED(mt_attention(x, x, odd, NULL, NULL, NULL, &out), MT_ERR_SHAPE, "v is [1, 3, 3, 4]");
    REFUSED(mt_attention(x, x, x, x, NULL, NULL, &out), MT_ERR_SHAPE, "the scores' [1, 2, 3, 3]");
    REFUSED(mt_attention(x, x, x, empty(MT_INT32, SCALAR), NULL, NULL, &out), MT_ERR_DTYPE,
            "mask is int32");
    mt_attention_options o = DEFAULTS(mt_attention_options);
    o.dropout = 0.5;
    REFUSED(mt_attention(x, x, x, NULL, NULL, &o, &out), MT_ERR_INVALID_ARGUMENT, "options->rng");
    REFUSED_BY_THE_WAIT(mt_attention_into(x, x, x, NULL, filled(MT_INT64, SHAPE(1), 4), NULL,
                                          empty(MT_FLOAT32, shape_of(x))),
                        MT_ERR_SHAPE, "key_lengths holds 4, but there are 3 keys");
    REFUSED_BY_THE_WAIT(
        mt_write_cache(x, filled(MT_INT64, SHAPE(1), 3), filled(MT_FLOAT32, SHAPE(1, 2, 1, 4), 1)),
        MT_ERR_SHAPE, "index 3 is out of range");
    HOLDS(total(x), SCALAR, 0);
}
