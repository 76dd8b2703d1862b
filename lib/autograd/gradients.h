/* What operations' backward functions share. */
#ifndef LIB_AUTOGRAD_GRADIENTS_H
#define LIB_AUTOGRAD_GRADIENTS_H

#include "lib/autograd/tape.h"
#include "lib/tensor/primitives.h"

static inline bool needs_gradient(const node *n, int64_t input) {
    return n->inputs[input].source;
}

/* A wanted input, without its data. */
static inline const array *input_of(const node *n, int64_t input) {
    return &n->inputs[input].source->result;
}

/* Where a wanted input's gradient goes, as the output of a call. */
static inline mt_tensor **gradient_of(node *n, int64_t input) {
    return &n->inputs[input].gradient;
}

static inline const mt_tensor *saved_of(const node *n, int index) {
    return n->saved[index].tensor;
}

/* Sets an input's gradient, if it is wanted. */
static inline mt_status give_gradient(node *n, int64_t input, const mt_tensor *gradient) {
    return needs_gradient(n, input) ? tensor_share(gradient, gradient_of(n, input)) : MT_OK;
}

/* Whether a gradient for the node may be overwritten, and has its result's layout. */
bool gradient_is_reusable(const node *n, const mt_tensor *gradient);

/* n->gradient = op(n->gradient, b), in place if it may be. `b` is NULL if `op` takes one input. */
mt_status apply_to_gradient(node *n, operation op, const mt_tensor *b);

/* Takes n->gradient back through an epilogue's activation, if any, from the saved result. */
mt_status activation_backward(node *n, mt_activation activation);

/* Sets an input's gradient to what other nodes have given it so far, or else to zeros. The caller
 * may add to it in place, so picking a few elements of a large input costs little. */
mt_status resume_gradient(node *n, int64_t input);

/* For a result that does not depend on its inputs, as when it is empty. */
backward_function give_zeros;

/* For a copy, a cast, a transfer or a broadcast. */
backward_function pass_gradient_on;

#endif
