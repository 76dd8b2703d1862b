/* A ResNet in torchvision's naming: loading it from a .safetensors file, and running it. The file's
 * names and shapes decide its depth and width. */
#ifndef RESNET_NETWORK_H
#define RESNET_NETWORK_H

#include <stdbool.h>
#include <string.h>

#define PROGRAM "resnet"
#include "check.h"

enum { STAGES = 4, MOST_BLOCKS = 128 };

typedef struct {
    mt_prepared *weights; /* NULL if there is no such layer */
    mt_tensor *bias;
} layer;

typedef struct {
    layer layers[3], shortcut;
    int count; /* 2 in a basic block, and 3 in a bottleneck */
} block;

typedef struct {
    layer stem, classifier;
    block blocks[MOST_BLOCKS];
    int count;
} network;

/* The shape of the NHWC activations at some point. Filters are prepared for the size they meet. */
typedef struct {
    int64_t of[4];
} shape;

typedef struct {
    mt_file *file;
    mt_device device;
    int64_t used; /* how many tensors have been read */
} source;

static bool has(source *s, const char *module, const char *field) {
    char name[128];
    int64_t index;
    snprintf(name, sizeof name, "%s.%s", module, field);
    CHECK(mt_file_find(s->file, name, &index));
    return index >= 0;
}

static mt_tensor *parameter(source *s, const char *module, const char *field) {
    char name[128];
    mt_tensor *t;
    snprintf(name, sizeof name, "%s.%s", module, field);
    CHECK(mt_file_read(s->file, name, s->device, &t));
    s->used++;
    if (mt_tensor_dtype(t) != MT_FLOAT32) CHECK(mt_cast(t, MT_FLOAT32, &t));
    return t;
}

/* Normalising is linear in each channel, so it can be done once, to the filter, whose channels are
 * last too. What it would make of zero is the bias. */
static mt_tensor *fold(source *s, const char *norm, mt_tensor *filter) {
    mt_tensor *mean = parameter(s, norm, "running_mean"),
              *variance = parameter(s, norm, "running_var"), *weight = parameter(s, norm, "weight"),
              *bias = parameter(s, norm, "bias");
    mt_tensor *row, *zeros;
    mt_batch_norm_options options;
    mt_batch_norm_options_init(&options, sizeof options);
    options.layout = MT_LAYOUT_NHWC;
    mt_zeros(s->device, MT_FLOAT32, 2, (int64_t[]){1, mt_tensor_size(mean)}, &row);
    mt_select(row, 0, 0, &zeros);
    mt_batch_norm_into(filter, zeros, variance, weight, NULL, &options, filter);
    CHECK(mt_batch_norm_into(row, mean, variance, weight, bias, &options, row));
    return zeros; /* which is that row */
}

/* It moves `x` on to the layer's output. */
static layer load_convolution(source *s, const char *conv, const char *norm, int64_t stride,
                              mt_activation activation, shape *x) {
    const mt_scope scope = mt_scope_begin();
    mt_tensor *filter = parameter(s, conv, "weight");
    CHECK(mt_permute(filter, 4, (int32_t[]){2, 3, 1, 0}, &filter)); /* from OIHW to HWIO */
    layer l = {.bias = fold(s, norm, filter)};
    const int64_t *sizes = mt_tensor_shape(filter);
    mt_conv_options options;
    CHECK(mt_conv_options_init(&options, sizeof options));
    options.layout = MT_LAYOUT_NHWC;
    options.activation = activation;
    for (int axis = 0; axis < 2; axis++) {
        options.stride[axis] = stride;
        options.padding_before[axis] = options.padding_after[axis] = sizes[axis] / 2;
    }
    mt_conv_prepare(filter, x->of, &options, &l.weights);
    mt_conv_shape(4, x->of, sizes, &options, x->of);
    l.bias = result_of(scope, l.bias);
    CHECK(mt_memory_trim(s->device)); /* the file's copy would stay cached, and be of no more use */
    return l;
}

static block load_block(source *s, const char *name, int64_t stride, shape *x) {
    block b = {.count = has(s, name, "conv3.weight") ? 3 : 2};
    char conv[64], norm[64];
    if (has(s, name, "downsample.0.weight")) {
        shape copy = *x;
        snprintf(conv, sizeof conv, "%s.downsample.0", name);
        snprintf(norm, sizeof norm, "%s.downsample.1", name);
        b.shortcut = load_convolution(s, conv, norm, stride, MT_ACTIVATION_NONE, &copy);
    }
    for (int i = 0; i < b.count; i++) {
        snprintf(conv, sizeof conv, "%s.conv%d", name, i + 1);
        snprintf(norm, sizeof norm, "%s.bn%d", name, i + 1);
        bool strides = i == b.count - 2; /* the first 3×3 one does */
        b.layers[i] = load_convolution(s, conv, norm, strides ? stride : 1, MT_ACTIVATION_RELU, x);
    }
    return b;
}

static mt_pool_options stem_pooling(void) {
    mt_pool_options options;
    CHECK(mt_pool_options_init(&options, sizeof options));
    options.layout = MT_LAYOUT_NHWC;
    for (int axis = 0; axis < 2; axis++) {
        options.kernel[axis] = 3;
        options.stride[axis] = 2;
        options.padding_before[axis] = options.padding_after[axis] = 1;
    }
    return options;
}

/* A variant with more layers than these would load, and give wrong answers. */
static void check_all_used(const source *s, const char *path) {
    mt_file_info info;
    mt_file_entry entry;
    CHECK(mt_file_inspect(s->file, &info, sizeof info));
    long unused = info.tensors - s->used;
    for (int64_t i = 0; i < info.tensors; i++) {
        CHECK(mt_file_tensor(s->file, i, &entry, sizeof entry));
        if (strstr(entry.name, ".num_batches_tracked")) unused--;
    }
    if (unused > 0)
        die("%s has %ld tensor%s that a plain ResNet does not use", path, unused,
            unused > 1 ? "s" : "");
}

/* It runs best on images of shape `x`, and takes any other too. */
static network *network_load(const char *path, mt_device device, shape x) {
    network *n = calloc(1, sizeof *n);
    if (!n) die("out of memory");
    source *s = &(source){.device = device};
    CHECK(mt_file_open(path, &s->file));
    if (!has(s, "layer1.0", "conv1.weight"))
        die("%s is no ResNet in torchvision's naming: it lacks layer1.0.conv1.weight", path);
    n->stem = load_convolution(s, "conv1", "bn1", 2, MT_ACTIVATION_RELU, &x);
    const mt_pool_options pooling = stem_pooling();
    CHECK(mt_pool_shape(4, x.of, &pooling, x.of));
    for (int stage = 1; stage <= STAGES; stage++) {
        for (int index = 0;; index++) {
            char name[32];
            snprintf(name, sizeof name, "layer%d.%d", stage, index);
            if (!has(s, name, "conv1.weight")) break;
            if (n->count == MOST_BLOCKS) die("%s has over %d blocks", path, MOST_BLOCKS);
            n->blocks[n->count++] = load_block(s, name, stage > 1 && index == 0 ? 2 : 1, &x);
        }
    }
    const mt_scope scope = mt_scope_begin();
    mt_linear_prepare(parameter(s, "fc", "weight"), &n->classifier.weights);
    n->classifier.bias = result_of(scope, parameter(s, "fc", "bias"));
    check_all_used(s, path);
    mt_file_close(s->file);
    CHECK(mt_memory_trim(device));
    return n;
}

static mt_tensor *convolve(layer l, mt_tensor *x) {
    mt_conv_prepared(x, l.weights, l.bias, &x);
    return x;
}

/* The last layer adds into the shortcut, which so becomes the result. */
static mt_tensor *run_block(const block *b, mt_tensor *x) {
    const mt_scope scope = mt_scope_begin();
    mt_tensor *y = convolve(b->layers[0], x);
    if (b->shortcut.weights) x = convolve(b->shortcut, x);
    if (b->count == 3) y = convolve(b->layers[1], y);
    const layer last = b->layers[b->count - 1];
    mt_conv_residual_prepared_into(y, last.weights, last.bias, x, x);
    return result_of(scope, x);
}

/* From NHWC images to [N, classes] logits. */
static mt_tensor *network_run(const network *n, mt_tensor *x) {
    const mt_pool_options pooling = stem_pooling();
    const mt_scope scope = mt_scope_begin(), stem = mt_scope_begin();
    mt_max_pool(convolve(n->stem, x), &pooling, &x);
    x = result_of(stem, x);
    for (int i = 0; i < n->count; i++)
        x = run_block(&n->blocks[i], x);
    mt_mean(x, 2, (int32_t[]){1, 2}, false, &x);
    mt_linear_prepared(x, n->classifier.weights, n->classifier.bias, NULL, &x);
    return result_of(scope, x);
}

static void layer_free(layer l) {
    mt_prepared_release(l.weights);
    mt_release(l.bias);
}

static void network_free(network *n) {
    layer_free(n->stem);
    layer_free(n->classifier);
    for (int i = 0; i < n->count; i++) {
        layer_free(n->blocks[i].shortcut);
        for (int j = 0; j < n->blocks[i].count; j++)
            layer_free(n->blocks[i].layers[j]);
    }
    free(n);
}

#endif
