/* Views that reorder, pick or repeat elements. */
#include "lib/ops/operands.h"

mt_status mt_permute(const mt_tensor *t, int32_t count, const int32_t *axes, mt_tensor **out) {
    ENTER();
    REQUIRE(t);
    REQUIRE(out);
    const array *a = &t->array;
    if (count != a->ndim)
        return fail(MT_ERR_SHAPE, "shape %s needs %d axes, not %d", shape_of(a).text, a->ndim,
                    count);
    if (count > 0) REQUIRE(axes);
    int32_t order[MT_MAX_DIMS];
    TRY(array_axes(a, count, axes, order));
    array view = *a;
    for (int32_t i = 0; i < count; i++) {
        view.shape[i] = a->shape[order[i]];
        view.strides[i] = a->strides[order[i]];
    }
    return tensor_view(t, &view, out);
}

mt_status mt_transpose(const mt_tensor *t, mt_tensor **out) {
    ENTER();
    REQUIRE(t);
    int32_t ndim = t->array.ndim, axes[MT_MAX_DIMS] = {0, 1, 2, 3, 4, 5, 6, 7};
    if (ndim < 2)
        return fail(MT_ERR_SHAPE, "t needs 2 dimensions or more, but is %s",
                    shape_of(&t->array).text);
    axes[ndim - 2] = ndim - 1;
    axes[ndim - 1] = ndim - 2;
    return mt_permute(t, ndim, axes, out);
}

/* Going backward, positions run from size - 1 down to -1, which is before the first. */
static int64_t clip_bound(int64_t bound, int64_t size, bool backward) {
    if (bound < 0) bound += size;
    return minimum(maximum(bound, backward ? -1 : 0), backward ? size - 1 : size);
}

mt_status mt_slice(const mt_tensor *t, int32_t axis, int64_t start, int64_t stop, int64_t step,
                   mt_tensor **out) {
    ENTER();
    REQUIRE(t);
    REQUIRE(out);
    TRY(array_axis(&t->array, axis, &axis));
    if (step == 0) return fail(MT_ERR_INVALID_ARGUMENT, "step is 0");
    array view = t->array;
    bool backward = step < 0;
    start = clip_bound(start, view.shape[axis], backward);
    stop = clip_bound(stop, view.shape[axis], backward);
    int64_t distance = backward ? start - stop : stop - start;
    int64_t count = distance > 0 ? 1 + magnitude((distance - 1) / step) : 0;
    view = array_narrowed(&view, axis, start, count);
    if (count > 1) view.strides[axis] *= step;
    return tensor_view(t, &view, out);
}

mt_status mt_select(const mt_tensor *t, int32_t axis, int64_t index, mt_tensor **out) {
    ENTER();
    REQUIRE(t);
    REQUIRE(out);
    TRY(array_axis(&t->array, axis, &axis));
    array view = t->array;
    if (index < -view.shape[axis] || index >= view.shape[axis])
        return fail(MT_ERR_SHAPE, "index %" PRId64 " is out of range for axis %d of shape %s",
                    index, axis, shape_of(&view).text);
    view = array_narrowed(&view, axis, index < 0 ? index + view.shape[axis] : index, 1);
    for (view.ndim--; axis < view.ndim; axis++) {
        view.shape[axis] = view.shape[axis + 1];
        view.strides[axis] = view.strides[axis + 1];
    }
    return tensor_view(t, &view, out);
}

mt_status mt_broadcast_to(const mt_tensor *t, int32_t ndim, const int64_t *shape, mt_tensor **out) {
    ENTER();
    REQUIRE(t);
    REQUIRE(out);
    array view;
    TRY(array_broadcast(&t->array, ndim, shape, &view));
    return tensor_view(t, &view, out);
}
