/* Cross-entropy as one job each way, for a back end that has it. */
#ifndef LIB_OPS_CROSS_ENTROPY_H
#define LIB_OPS_CROSS_ENTROPY_H

#include "lib/ops/call.h"

enum { LOGITS, TARGET, WEIGHT };

static inline range_check labels_of(const mt_cross_entropy_options *o, int64_t classes) {
    return (range_check){0, classes - 1, .kind = CHECKS_LABELS, .ignored = o->ignore_index};
}

/* For a call that has been checked, and whose logits are not empty. The axis counts from the start.
 */
mt_status fused_cross_entropy(const op_call *checked, const mt_cross_entropy_options *options,
                              mt_tensor **out);

#endif
