/* A tensor is a counted handle: an array, and a share in the storage that holds its elements. */
#ifndef LIB_CORE_TENSOR_H
#define LIB_CORE_TENSOR_H

#include <stdatomic.h>

#include "lib/core/profile.h"

typedef struct storage storage;

struct mt_tensor {
    array array;
    storage *storage;
    atomic_int_fast64_t references;
};

/* Row-major and uninitialised. It checks its arguments and opens the device. */
mt_status tensor_new(mt_device device, mt_dtype dtype, int32_t ndim, const int64_t *shape,
                     mt_tensor **out);

/* Over a caller's memory, which has been checked. */
mt_status tensor_wrap(const array *memory, bool read_only, mt_deleter deleter, void *context,
                      mt_tensor **out);

/* Another handle on base's storage. */
mt_status tensor_view(const mt_tensor *base, const array *view, mt_tensor **out);

/* Ends an operation that made `result`: hands it out if `status` is MT_OK, or else releases it. */
static inline mt_status tensor_publish(mt_status status, mt_tensor *result, mt_tensor **out) {
    if (status != MT_OK) {
        mt_release(result);
        return status;
    }
    PROFILE_OPERAND("out", &result->array);
    *out = result;
    return MT_OK;
}

/* Comes before every write into a caller's tensor: refuses one that is read-only or overlaps
 * itself, opens its device, and raises its storage's version. */
mt_status tensor_prepare_write(mt_tensor *t);

#endif
