/* The steps of gradients and decompositions that have no public function. All are recorded. */
#ifndef LIB_OPS_FORMULAS_H
#define LIB_OPS_FORMULAS_H

#include "lib/ops/call.h"

/* A scalar of t's own dtype. */
mt_status tensor_scalar(const mt_tensor *t, double value, mt_tensor **out);

/* `t` itself if it has the dtype, and otherwise a copy with its layout. */
mt_status tensor_as(const mt_tensor *t, mt_dtype dtype, mt_tensor **out);

static inline mt_status tensor_widened(const mt_tensor *t, mt_tensor **out) {
    return tensor_as(t, dtype_accumulator(t->array.dtype), out);
}

/* A view with a new axis of size 1. A negative `axis` counts from the end of the result. */
mt_status tensor_expanded(const mt_tensor *t, int32_t axis, mt_tensor **out);

/* Any elementwise operation of one input or two. `b` may be NULL. */
mt_status tensor_apply(operation op, const mt_tensor *a, const mt_tensor *b, mt_tensor **out);

/* Along `axis`, picks the positions that `indices` gives. They are int64, in range on the CPU, and
 * have t's axes; along the others they broadcast to t's sizes. */
mt_status tensor_gather(const mt_tensor *t, const mt_tensor *indices, int32_t axis,
                        mt_tensor **out);

#endif
