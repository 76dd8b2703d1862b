/* What gathering and scattering share. */
#ifndef LIB_OPS_INDEXING_H
#define LIB_OPS_INDEXING_H

#include "lib/ops/call.h"

enum { T, INDICES, SOURCE };

/* The indices that an axis allows. */
range_check indices_into(const array *t, int32_t axis, const array *indices);

/* Checks that `indices` are integers beside `t`, and turns the axis into an index. */
mt_status check_indices(const array *t, const array *indices, int32_t *axis);

/* `indices` are int64, with picked's axes, and broadcast to its shape. The check has the axis. */
mt_status run_index(index_action action, const array *picked, const array *table,
                    const array *indices, const range_check *check);

#endif
