/* Opening and closing scopes. An mt_scope holds its depth, and how many handles came before it. */
#include <stdlib.h>

#include "lib/tensor/tensor.h"

enum { COUNT_BITS = 36 };

mt_scope mt_scope_begin(void) {
    scope_stack *s = thread_scopes();
    return (int64_t)++s->depth << COUNT_BITS | s->count;
}

mt_status mt_scope_status(void) {
    return thread_scopes()->status;
}

mt_status mt_scope_end(mt_scope scope, const mt_tensor *result, mt_tensor **out) {
    ENTER_ALWAYS();
    scope_stack *s = thread_scopes();
    const int64_t depth = scope >> COUNT_BITS, first = scope & ((INT64_C(1) << COUNT_BITS) - 1);
    if (depth < 1 || depth > s->depth || first > s->count)
        return fail(MT_ERR_INVALID_ARGUMENT, "this thread has no such scope open");
    if (!result != !out)
        error_record(MT_ERR_INVALID_ARGUMENT, "%s is NULL", result ? "out" : "result");
    const mt_status status = scope_admit(s, entered.is_scoped && depth > 1 ? out : NULL, 1);
    if (out && status == MT_OK) mt_retain((mt_tensor *)result);
    if (out) *out = status == MT_OK ? (mt_tensor *)result : NULL;
    while (s->count > first)
        tensor_recycle(s->owned[--s->count]);
    if ((s->depth = (int32_t)depth - 1) == 0) {
        free(s->owned);
        *s = (scope_stack){0};
    }
    return status;
}
