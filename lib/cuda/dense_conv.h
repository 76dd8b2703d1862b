/* Convolutions in the form that cuDNN is given: dense and aligned. */
#ifndef LIB_CUDA_DENSE_CONV_H
#define LIB_CUDA_DENSE_CONV_H

#include "lib/cuda/gpu.h"

enum { CONV_X, CONV_W, CONV_Y, CONV_OPERANDS };
enum { CONV_BIAS = CONV_OPERANDS, CONV_RESIDUAL, CONV_TENSORS }; /* a fused graph has these too */
enum { CONV_DIMS = 2 + MT_CONV_AXES }; /* the outer axis, the channels, and then space */

/* What cuDNN's fast engines need of every operand. An operand that has less is copied, so that the
 * engine, and with it the result's bits, does not depend on addresses. */
enum { DENSE_ALIGNMENT = 16 };

/* All that a plan depends on. It is compared as bytes, so its fields have one size. The windows
 * stop less than a stride short of x's end. */
typedef struct {
    int64_t pass, dtype, precision, allow_tf32;
    int64_t channels_last; /* for all three operands: NHWC with OHWI, and not NCHW with OIHW */
    int64_t batch, groups, in_channels, out_channels;
    conv_axis axes[MT_CONV_AXES];
    int64_t has_bias, has_residual, activation; /* of a forward pass; the last two need the first */
} dense_conv;

static inline int tensors_of(const dense_conv *c) {
    return (int)(CONV_OPERANDS + c->has_bias + c->has_residual);
}

static inline bool dense_conv_is_3d(const dense_conv *c) {
    return c->axes[0].in > 1 || c->axes[0].out > 1 || c->axes[0].taps > 1 || c->axes[0].before > 0;
}

typedef struct {
    int64_t shape[CONV_DIMS], strides[CONV_DIMS];
    int64_t size;
} dense_layout;

static inline dense_layout dense_layout_of(const dense_conv *c, int operand) {
    dense_layout l = {.shape = {c->batch, c->groups * c->in_channels}};
    if (operand != CONV_X) l.shape[1] = c->groups * c->out_channels;
    if (operand == CONV_BIAS) l.shape[0] = 1;
    if (operand == CONV_W) {
        l.shape[0] = c->groups * c->out_channels;
        l.shape[1] = c->in_channels;
    }
    int64_t stride = c->channels_last ? l.shape[1] : 1;
    for (int axis = CONV_DIMS - 1; axis >= 2; stride *= l.shape[axis--]) {
        const conv_axis *a = &c->axes[axis - 2];
        l.shape[axis] = operand == CONV_X      ? a->in
                        : operand == CONV_W    ? a->taps
                        : operand == CONV_BIAS ? 1
                                               : a->out;
        l.strides[axis] = stride;
    }
    l.strides[1] = c->channels_last ? 1 : stride;
    l.strides[0] = c->channels_last ? stride : stride * l.shape[1];
    l.size = l.shape[0] * l.strides[0];
    return l;
}

#endif
