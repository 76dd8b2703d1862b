/* CPU tensors in memory that a GPU's driver has pinned. */
#include <stdlib.h>

#include "lib/runtime/device.h"
#include "lib/tensor/tensor.h"

typedef struct {
    mt_device owner;
    void *data;
} pinning;

static void unpin(void *context) {
    pinning *p = context;
    backend_of(p->owner)->free_pinned(p->owner, p->data);
    device_let_go(p->owner);
    free(p);
}

bool tensor_is_pinned_for(const mt_tensor *t, mt_device device) {
    const pinning *p = tensor_deleter_context(t, unpin);
    return p && p->owner == device;
}

mt_status mt_empty_pinned(mt_device owner, mt_dtype dtype, int32_t ndim, const int64_t *shape,
                          mt_tensor **out) {
    ENTER_MAKING(out, 1);
    REQUIRE(out);
    TRY(device_open(owner));
    TRY(device_open(MT_CPU));
    array memory;
    TRY(array_init(&memory, MT_CPU, dtype, ndim, shape));
    if (owner == MT_CPU || memory.size == 0) return tensor_new(MT_CPU, dtype, ndim, shape, out);
    TRY(allocator_check_capacity(MT_CPU, array_bytes(&memory)));

    pinning *p = malloc(sizeof *p);
    if (!p) return no_memory_for("a tensor's handle");
    p->owner = owner;
    mt_status status = backend_of(owner)->allocate_pinned(owner, array_bytes(&memory), &p->data);
    if (status != MT_OK) {
        free(p);
        return status;
    }
    device_hold(owner);
    memory.data = p->data;
    status = tensor_wrap(&memory, false, unpin, p, out);
    if (status != MT_OK) unpin(p);
    return status;
}
