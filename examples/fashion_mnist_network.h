/* A small classifier of 28×28 images: two rounds of convolution, batch normalisation and pooling,
 * and then two linear layers. */
#ifndef FASHION_MNIST_NETWORK_H
#define FASHION_MNIST_NETWORK_H

#include <math.h>
#include <stdbool.h>

#include "check.h"

enum { SIDE = 28, CLASSES = 10, FIRST = 32, SECOND = 64, HIDDEN = 128 };
enum { FEATURES = SIDE / 4 * (SIDE / 4) * SECOND };

/* A round's tensors. The network has two of those, and then a weight and a bias twice. */
enum { FILTER, SCALE, SHIFT, MEAN, VARIANCE, ROUND, DENSE = 2 * ROUND, TENSORS = DENSE + 4 };

static const struct {
    const char *name;
    int32_t ndim;
    int64_t shape[4];
    int inputs;  /* to each output, if its first values are random */
    float value; /* otherwise */
} design[TENSORS] = {
    {"conv1.filter", 4, {3, 3, 1, FIRST}, .inputs = 9},
    {"norm1.weight", 1, {FIRST}, .value = 1},
    {"norm1.bias", 1, {FIRST}, .value = 0},
    {"norm1.running_mean", 1, {FIRST}, .value = 0},
    {"norm1.running_var", 1, {FIRST}, .value = 1},
    {"conv2.filter", 4, {3, 3, FIRST, SECOND}, .inputs = 9 * FIRST},
    {"norm2.weight", 1, {SECOND}, .value = 1},
    {"norm2.bias", 1, {SECOND}, .value = 0},
    {"norm2.running_mean", 1, {SECOND}, .value = 0},
    {"norm2.running_var", 1, {SECOND}, .value = 1},
    {"hidden.weight", 2, {HIDDEN, FEATURES}, .inputs = FEATURES},
    {"hidden.bias", 1, {HIDDEN}, .value = 0},
    {"output.weight", 2, {CLASSES, HIDDEN}, .inputs = HIDDEN},
    {"output.bias", 1, {CLASSES}, .value = 0},
};

typedef struct {
    mt_tensor *tensors[TENSORS];
} network;

static network network_new(mt_device device, mt_rng *rng) {
    network n;
    for (int i = 0; i < TENSORS; i++) {
        mt_tensor **t = &n.tensors[i];
        CHECK(mt_full(device, MT_FLOAT32, design[i].ndim, design[i].shape, design[i].value, t));
        if (design[i].inputs) CHECK(mt_random_normal(rng, 0, 1 / sqrt(design[i].inputs), *t));
        CHECK(mt_set_requires_gradient(*t, i >= DENSE || i % ROUND < MEAN));
    }
    return n;
}

static const char *const *network_names(void) {
    static const char *names[TENSORS];
    for (int i = 0; i < TENSORS; i++)
        names[i] = design[i].name;
    return names;
}

static void network_save(const network *n, const char *path) {
    CHECK(mt_save_safetensors(path, TENSORS, network_names(), n->tensors, 0, NULL, NULL));
}

static network network_load(mt_device device, const char *path) {
    network n;
    mt_file *file;
    CHECK(mt_file_open(path, &file));
    for (int i = 0; i < TENSORS; i++) {
        CHECK(mt_empty(device, MT_FLOAT32, design[i].ndim, design[i].shape, &n.tensors[i]));
        CHECK(mt_file_read_into(file, design[i].name, n.tensors[i]));
    }
    mt_file_close(file);
    return n;
}

static mt_tensor *run_round(mt_tensor *const *w, bool is_training, mt_tensor *x) {
    mt_conv_options conv;
    mt_batch_norm_options norm;
    mt_pool_options pool;
    const mt_scope scope = mt_scope_begin();
    mt_conv_options_init(&conv, sizeof conv);
    mt_batch_norm_options_init(&norm, sizeof norm);
    mt_pool_options_init(&pool, sizeof pool);
    conv.layout = norm.layout = pool.layout = MT_LAYOUT_NHWC;
    conv.padding = MT_PADDING_SAME;
    norm.activation = MT_ACTIVATION_RELU;

    mt_conv(x, w[FILTER], NULL, &conv, &x);
    if (is_training)
        mt_batch_norm_training(x, w[MEAN], w[VARIANCE], w[SCALE], w[SHIFT], &norm, &x);
    else
        mt_batch_norm(x, w[MEAN], w[VARIANCE], w[SCALE], w[SHIFT], &norm, &x);
    mt_max_pool(x, &pool, &x);
    return result_of(scope, x); /* the tape keeps what the backward pass needs of the rest */
}

/* The logits of uint8 images, [N, SIDE, SIDE]. The first normalisation scales the pixels. */
static mt_tensor *network_run(const network *n, mt_tensor *x, bool is_training) {
    mt_tensor *const *dense = n->tensors + DENSE;
    const mt_scope scope = mt_scope_begin();
    mt_cast(x, MT_FLOAT32, &x);
    mt_reshape(x, 4, (int64_t[]){-1, SIDE, SIDE, 1}, MT_COPY_NEVER, &x);
    x = run_round(n->tensors, is_training, x);
    x = run_round(n->tensors + ROUND, is_training, x);
    mt_reshape(x, 2, (int64_t[]){-1, FEATURES}, MT_COPY_IF_NEEDED, &x);
    mt_linear(x, dense[0], dense[1], NULL, &x);
    mt_relu(x, &x);
    mt_linear(x, dense[2], dense[3], NULL, &x);
    return result_of(scope, x);
}

#endif
