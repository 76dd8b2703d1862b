/* A GPT that reads bytes: its parameters, and its forward pass. */
#ifndef GPT_NETWORK_H
#define GPT_NETWORK_H

#include <math.h>
#include <stdbool.h>

#include "check.h"

enum { LAYERS = 4, HEADS = 4, WIDTH = 128, CONTEXT = 64, SYMBOLS = 256 };

/* A layer's parameters. After the layers' come the embeddings, and the last norm's weight. */
enum { ATTENTION_NORM, QUERY_KEY_VALUE, OUTPUT, MLP_NORM, UP, DOWN, LAYER };
enum { EMBEDDINGS = LAYERS * LAYER, LAST_NORM, PARAMETERS };

/* A matrix is random, and a norm's weight, which has no rows, is 1. */
static mt_tensor *parameter(mt_device device, mt_rng *rng, int64_t rows, int64_t columns) {
    mt_tensor *t;
    mt_full(device, MT_FLOAT32, rows ? 2 : 1, (int64_t[]){rows ? rows : columns, columns}, 1, &t);
    if (rows) mt_random_normal(rng, 0, 0.02, t);
    mt_set_requires_gradient(t, true);
    return t;
}

static void make_parameters(mt_device device, mt_rng *rng, mt_tensor **all) {
    static const int rows[LAYER] = {
        [QUERY_KEY_VALUE] = 3 * WIDTH, [OUTPUT] = WIDTH, [UP] = 4 * WIDTH, [DOWN] = WIDTH};
    for (int i = 0; i < EMBEDDINGS; i++)
        all[i] = parameter(device, rng, rows[i % LAYER], i % LAYER == DOWN ? 4 * WIDTH : WIDTH);
    all[EMBEDDINGS] = parameter(device, rng, SYMBOLS, WIDTH);
    all[LAST_NORM] = parameter(device, rng, 0, WIDTH);
}

static mt_tensor *normed(mt_tensor *x, const mt_tensor *weight) {
    mt_layer_norm(x, 1, (int64_t[]){WIDTH}, weight, NULL, 1e-5, &x);
    return x;
}

static mt_tensor *run_layer(mt_tensor *const *w, mt_tensor *x, const mt_tensor *positions) {
    const int64_t length = mt_tensor_size(positions);
    mt_tensor *y, *q, *k, *v;
    mt_attention_options causal;
    const mt_scope scope = mt_scope_begin();
    mt_attention_options_init(&causal, sizeof causal);
    causal.is_causal = true;

    mt_linear(normed(x, w[ATTENTION_NORM]), w[QUERY_KEY_VALUE], NULL, NULL, &y);
    mt_reshape(y, 5, (int64_t[]){-1, length, 3, HEADS, WIDTH / HEADS}, MT_COPY_NEVER, &y);
    mt_permute(y, 5, (int32_t[]){2, 0, 3, 1, 4}, &y);
    mt_select(y, 0, 0, &q);
    mt_select(y, 0, 1, &k);
    mt_select(y, 0, 2, &v);
    mt_rope(q, positions, 10000, false, &q);
    mt_rope(k, positions, 10000, false, &k);
    mt_attention(q, k, v, NULL, NULL, &causal, &y);
    mt_permute(y, 4, (int32_t[]){0, 2, 1, 3}, &y);
    mt_reshape(y, 3, (int64_t[]){-1, length, WIDTH}, MT_COPY_IF_NEEDED, &y);
    mt_linear(y, w[OUTPUT], NULL, NULL, &y);
    mt_add(x, y, &x);

    mt_linear(normed(x, w[MLP_NORM]), w[UP], NULL, NULL, &y);
    mt_gelu(y, &y);
    mt_linear(y, w[DOWN], NULL, NULL, &y);
    mt_add(x, y, &x);
    return result_of(scope, x);
}

/* From bytes of [batch, length] to the logits of each one's successor, [batch · length, SYMBOLS].
 */
static mt_tensor *run_gpt(mt_tensor *const *all, const mt_tensor *bytes, int64_t length) {
    mt_tensor *x, *positions;
    const mt_scope scope = mt_scope_begin();
    mt_arange_int(mt_tensor_device(all[0]), MT_INT64, 0, 1, length, &positions);
    CHECK(mt_embedding(bytes, all[EMBEDDINGS], -1, &x));
    for (int i = 0; i < EMBEDDINGS; i += LAYER)
        x = run_layer(all + i, x, positions);
    mt_linear(normed(x, all[LAST_NORM]), all[EMBEDDINGS], NULL, NULL, &x);
    mt_reshape(x, 2, (int64_t[]){-1, SYMBOLS}, MT_COPY_NEVER, &x);
    return result_of(scope, x);
}

#endif
