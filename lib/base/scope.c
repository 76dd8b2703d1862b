/* What a scope does around each call. lib/tensor/scope.c opens and closes them. */
#include <stdlib.h>

#include "lib/base/error.h"

mt_status scope_admit(scope_stack *s, mt_tensor **out, int64_t count) {
    s->awaited = out, s->awaited_count = out && count > 0 ? count : 0;
    TRY(s->status);
    if (s->awaited_count <= s->capacity - s->count) return MT_OK;
    const int64_t capacity = count < INT32_MAX ? 2 * (s->count + count) + 64 : 0;
    mt_tensor **room = capacity ? realloc(s->owned, capacity * sizeof(mt_tensor *)) : NULL;
    if (!room) return no_memory_for("a scope's list of handles");
    s->owned = room, s->capacity = capacity;
    return MT_OK;
}

void scope_collect(scope_stack *s) {
    for (int64_t i = 0; i < s->awaited_count && s->status == MT_OK; i++)
        if (s->awaited[i]) s->owned[s->count++] = s->awaited[i];
    if (s->awaited_count == 1 && s->status != MT_OK) *s->awaited = NULL;
    s->awaited_count = 0;
}
