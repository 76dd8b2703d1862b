/* A thread's open scopes: the handles that they own, and their first failure. */
#ifndef LIB_BASE_SCOPE_H
#define LIB_BASE_SCOPE_H

#include <stdbool.h>

#include "minitensor.h"

typedef struct {
    int32_t depth;
    mt_status status;
    mt_tensor **owned; /* those of outer scopes come first */
    int64_t count, capacity;
    mt_tensor **awaited; /* where the current call will put its handles */
    int64_t awaited_count;
} scope_stack;

/* Before a call: refuses it after a failure, or makes room, so that collecting cannot fail. */
mt_status scope_admit(scope_stack *s, mt_tensor **out, int64_t count);

/* After it: takes over its handles. */
void scope_collect(scope_stack *s);

#endif
