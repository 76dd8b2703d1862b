/* Convolution, its transpose and its gradients: from tensors to a job. */
#include "lib/ops/prepared.h"

/* Of x, w and y, the one that the pass writes is NULL here. */
typedef struct {
    convolution c;
    const array *x, *w, *y, *bias, *residual;
    array spread_residual;
    const int64_t *shape; /* the result's */
} request;

/* The input whose device, dtype and, bar a filter gradient, memory order the result takes. */
static const array *leading_input(const request *r) {
    return r->x ? r->x : r->y;
}

static mt_status check_reals(const char *a_name, const array *a, const char *b_name,
                             const array *b) {
    TRY(check_alike(a_name, a, b_name, b));
    return check_float(a_name, a);
}

/* Completes a request whose convolution has been started. */
static mt_status finish_request(request *r, const mt_tensor *x, const array *filter,
                                const mt_tensor *bias) {
    REQUIRE(x);
    convolution *c = &r->c;
    TRY(check_reals("x", &x->array, "filter", filter));
    TRY(conv_fit(c, x->array.ndim, x->array.shape));
    r->x = c->transposed ? NULL : &x->array;
    r->y = c->transposed ? &x->array : NULL;
    r->w = filter;
    r->bias = bias ? &bias->array : NULL;
    r->residual = NULL;
    r->shape = c->shape;
    PROFILE_OPERAND("x", &x->array);
    PROFILE_OPERAND("filter", filter);
    PROFILE_OPERAND("bias", r->bias);
    if (!bias) return MT_OK;
    TRY(check_alike("x", &x->array, "bias", r->bias));
    return check_one_each("bias", r->bias, c->shape[conv_channel_axis(c)], "output channel");
}

static mt_status add_residual(request *r, const mt_tensor *residual) {
    if (!residual) return MT_OK;
    const array *given = &residual->array;
    if (r->c.transposed)
        return fail(MT_ERR_INVALID_ARGUMENT, "a transposed convolution takes no residual");
    TRY(check_alike("x", r->x, "residual", given));
    if (!array_broadcasts(given, r->c.ndim, r->shape))
        return fail(MT_ERR_SHAPE, "residual is %s, which does not broadcast to the result's %s",
                    shape_of(given).text, text_of_list(r->c.ndim, r->shape).text);
    PROFILE_OPERAND("residual", given);
    r->residual = &r->spread_residual;
    return array_broadcast(given, r->c.ndim, r->shape, &r->spread_residual);
}

static mt_status request_conv(request *r, bool transposed, const mt_tensor *x,
                              const mt_tensor *filter, const mt_tensor *bias,
                              const mt_conv_options *options) {
    REQUIRE(filter);
    TRY(conv_start(&r->c, transposed, filter->array.ndim, filter->array.shape, options));
    return finish_request(r, x, &filter->array, bias);
}

static mt_status request_prepared(request *r, const mt_tensor *x, const mt_prepared *filter,
                                  const mt_tensor *bias) {
    REQUIRE(filter);
    if (!filter->is_filter)
        return fail(MT_ERR_INVALID_ARGUMENT, "filter was prepared for matmul, not for convolution");
    r->c = filter->started;
    r->c.job.packed = prepared_packing(filter);
    return finish_request(r, x, &filter->weights, bias);
}

/* `other` is the filter for a data gradient, and x for a filter gradient. */
static mt_status request_gradient(request *r, conv_pass pass, const mt_tensor *gradient,
                                  const array *other, int32_t ndim, const int64_t *shape,
                                  const mt_conv_options *options) {
    REQUIRE(gradient);
    convolution *c = &r->c;
    bool for_x = pass == CONV_DATA_GRADIENT;
    TRY(check_reals("gradient", &gradient->array, for_x ? "filter" : "x", other));
    if (ndim < 0 || ndim > MT_MAX_DIMS)
        return fail(MT_ERR_SHAPE, "a tensor has 0 to %d dimensions, not %d", MT_MAX_DIMS, ndim);
    TRY(conv_start(c, false, for_x ? other->ndim : ndim, for_x ? other->shape : shape, options));
    TRY(conv_fit(c, for_x ? ndim : other->ndim, for_x ? shape : other->shape));
    if (c->job.relu)
        return fail(MT_ERR_INVALID_ARGUMENT,
                    "a gradient takes no activation; zero `gradient` where the result was not "
                    "positive, and pass MT_ACTIVATION_NONE");
    if (!array_has_shape(&gradient->array, c->ndim, c->shape))
        return fail(MT_ERR_SHAPE, "gradient is %s, but the convolution's result is %s",
                    shape_of(&gradient->array).text, text_of_list(c->ndim, c->shape).text);
    PROFILE_OPERAND("gradient", &gradient->array);
    PROFILE_OPERAND(for_x ? "filter" : "x", other);
    c->job.pass = pass;
    r->x = for_x ? NULL : other;
    r->w = for_x ? other : NULL;
    r->y = &gradient->array;
    r->bias = r->residual = NULL;
    r->shape = shape;
    return MT_OK;
}

static mt_status run(request *r, const array *out) {
    if (out->size == 0) return MT_OK;
    const array *x = r->x ? r->x : out, *w = r->w ? r->w : out, *y = r->y ? r->y : out;
    if (x->size == 0 || w->size == 0 || y->size == 0)
        return array_sums_of_nothing(out, r->bias, conv_channel_axis(&r->c), r->residual,
                                     r->c.job.relu);
    conv_job *job = &r->c.job;
    job->dtype = out->dtype;
    job->x = conv_image(r->c.options.layout, x);
    job->w = conv_filter(&r->c, w);
    job->y = conv_image(r->c.options.layout, y);
    if (r->residual) job->residual = conv_image(r->c.options.layout, r->residual);
    job->bias = r->bias ? r->bias->data : NULL;
    job->bias_stride = r->bias ? r->bias->strides[0] : 0;
    return backend_of(out->device)->conv(out->device, job);
}

static mt_status run_to_new(request *r, mt_tensor **out) {
    REQUIRE(out);
    const array *like = leading_input(r);
    mt_tensor *result;
    TRY(tensor_new(like->device, like->dtype, r->c.ndim, r->shape, &result));
    if (r->w) array_follow_order(&result->array, like);
    return tensor_publish(run(r, &result->array), result, out);
}

static mt_status run_into(request *r, mt_tensor *out) {
    REQUIRE(out);
    const array *like = leading_input(r), *inputs[] = {r->x, r->w, r->y, r->bias};
    TRY(prepare_output(out, like->device, like->dtype, r->c.ndim, r->shape));
    bool overlaps = r->residual && array_overlaps(&out->array, r->residual) &&
                    !array_is_same(&out->array, r->residual);
    for (size_t i = 0; i < sizeof inputs / sizeof(const array *); i++)
        overlaps |= inputs[i] && inputs[i]->data && array_overlaps(&out->array, inputs[i]);
    const array *target;
    TEMPORARY(aside);
    TRY(temporary_if(overlaps, &aside, &out->array, &target));
    TRY(run(r, target));
    return array_copy(&out->array, target);
}

mt_status mt_conv_residual(const mt_tensor *x, const mt_tensor *filter, const mt_tensor *bias,
                           const mt_tensor *residual, const mt_conv_options *options,
                           mt_tensor **out) {
    ENTER();
    request r;
    TRY(request_conv(&r, false, x, filter, bias, options));
    TRY(add_residual(&r, residual));
    return run_to_new(&r, out);
}

mt_status mt_conv_residual_into(const mt_tensor *x, const mt_tensor *filter, const mt_tensor *bias,
                                const mt_tensor *residual, const mt_conv_options *options,
                                mt_tensor *out) {
    ENTER();
    request r;
    TRY(request_conv(&r, false, x, filter, bias, options));
    TRY(add_residual(&r, residual));
    return run_into(&r, out);
}

mt_status mt_conv(const mt_tensor *x, const mt_tensor *filter, const mt_tensor *bias,
                  const mt_conv_options *options, mt_tensor **out) {
    ENTER();
    return mt_conv_residual(x, filter, bias, NULL, options, out);
}

mt_status mt_conv_into(const mt_tensor *x, const mt_tensor *filter, const mt_tensor *bias,
                       const mt_conv_options *options, mt_tensor *out) {
    ENTER();
    return mt_conv_residual_into(x, filter, bias, NULL, options, out);
}

mt_status mt_conv_transpose(const mt_tensor *x, const mt_tensor *filter, const mt_tensor *bias,
                            const mt_conv_options *options, mt_tensor **out) {
    ENTER();
    request r;
    TRY(request_conv(&r, true, x, filter, bias, options));
    return run_to_new(&r, out);
}

mt_status mt_conv_transpose_into(const mt_tensor *x, const mt_tensor *filter, const mt_tensor *bias,
                                 const mt_conv_options *options, mt_tensor *out) {
    ENTER();
    request r;
    TRY(request_conv(&r, true, x, filter, bias, options));
    return run_into(&r, out);
}

static mt_status request_data_gradient(request *r, const mt_tensor *gradient,
                                       const mt_tensor *filter, int32_t ndim,
                                       const int64_t *x_shape, const mt_conv_options *options) {
    REQUIRE(filter);
    REQUIRE(x_shape);
    return request_gradient(r, CONV_DATA_GRADIENT, gradient, &filter->array, ndim, x_shape,
                            options);
}

mt_status mt_conv_data_gradient(const mt_tensor *gradient, const mt_tensor *filter, int32_t ndim,
                                const int64_t *x_shape, const mt_conv_options *options,
                                mt_tensor **out) {
    ENTER();
    request r;
    TRY(request_data_gradient(&r, gradient, filter, ndim, x_shape, options));
    return run_to_new(&r, out);
}

mt_status mt_conv_data_gradient_into(const mt_tensor *gradient, const mt_tensor *filter,
                                     int32_t ndim, const int64_t *x_shape,
                                     const mt_conv_options *options, mt_tensor *out) {
    ENTER();
    request r;
    TRY(request_data_gradient(&r, gradient, filter, ndim, x_shape, options));
    return run_into(&r, out);
}

static mt_status request_filter_gradient(request *r, const mt_tensor *gradient, const mt_tensor *x,
                                         int32_t ndim, const int64_t *filter_shape,
                                         const mt_conv_options *options) {
    REQUIRE(x);
    REQUIRE(filter_shape);
    return request_gradient(r, CONV_FILTER_GRADIENT, gradient, &x->array, ndim, filter_shape,
                            options);
}

mt_status mt_conv_filter_gradient(const mt_tensor *gradient, const mt_tensor *x, int32_t ndim,
                                  const int64_t *filter_shape, const mt_conv_options *options,
                                  mt_tensor **out) {
    ENTER();
    request r;
    TRY(request_filter_gradient(&r, gradient, x, ndim, filter_shape, options));
    return run_to_new(&r, out);
}

mt_status mt_conv_filter_gradient_into(const mt_tensor *gradient, const mt_tensor *x, int32_t ndim,
                                       const int64_t *filter_shape, const mt_conv_options *options,
                                       mt_tensor *out) {
    ENTER();
    request r;
    TRY(request_filter_gradient(&r, gradient, x, ndim, filter_shape, options));
    return run_into(&r, out);
}

mt_status mt_conv_residual_prepared(const mt_tensor *x, const mt_prepared *filter,
                                    const mt_tensor *bias, const mt_tensor *residual,
                                    mt_tensor **out) {
    ENTER();
    request r;
    TRY(request_prepared(&r, x, filter, bias));
    TRY(add_residual(&r, residual));
    return run_to_new(&r, out);
}

mt_status mt_conv_residual_prepared_into(const mt_tensor *x, const mt_prepared *filter,
                                         const mt_tensor *bias, const mt_tensor *residual,
                                         mt_tensor *out) {
    ENTER();
    request r;
    TRY(request_prepared(&r, x, filter, bias));
    TRY(add_residual(&r, residual));
    return run_into(&r, out);
}

mt_status mt_conv_prepared(const mt_tensor *x, const mt_prepared *filter, const mt_tensor *bias,
                           mt_tensor **out) {
    ENTER();
    return mt_conv_residual_prepared(x, filter, bias, NULL, out);
}

mt_status mt_conv_prepared_into(const mt_tensor *x, const mt_prepared *filter,
                                const mt_tensor *bias, mt_tensor *out) {
    ENTER();
    return mt_conv_residual_prepared_into(x, filter, bias, NULL, out);
}
