/* Batch normalisation with given statistics. */
#include "lib/ops/operands.h"
#include "lib/ops/options.h"

static const mt_batch_norm_options default_options = {.size = sizeof(mt_batch_norm_options),
                                                      .epsilon = 1e-5};
static const options_type batch_norm_options = {"mt_batch_norm_options", &default_options, 24};

enum { MEAN, VARIANCE, WEIGHT, BIAS, PARAMETERS };

typedef struct {
    const array *x, *parameters[PARAMETERS];
    mt_batch_norm_options options;
    int32_t channel_axis;
} request;

mt_status mt_batch_norm_options_init(mt_batch_norm_options *options, size_t size) {
    ENTER();
    return options_init(&batch_norm_options, options, size);
}

static mt_status read_options(const mt_batch_norm_options *given, mt_batch_norm_options *o) {
    *o = default_options;
    if (!given) return MT_OK;
    TRY(options_read(&batch_norm_options, given, o));
    if (!(o->epsilon >= 0 && isfinite(o->epsilon)))
        return fail(MT_ERR_INVALID_ARGUMENT, "epsilon is %g, but must be finite and not negative",
                    o->epsilon);
    TRY(options_check_choice("layout", o->layout, MT_LAYOUT_NHWC, "MT_LAYOUT_"));
    return options_check_choice("activation", o->activation, MT_ACTIVATION_RELU, "MT_ACTIVATION_");
}

static mt_status make_request(request *r, const mt_tensor *x, const mt_tensor *mean,
                              const mt_tensor *variance, const mt_tensor *weight,
                              const mt_tensor *bias, const mt_batch_norm_options *options) {
    static const char *const names[] = {"mean", "variance", "weight", "bias"};
    const mt_tensor *given[] = {mean, variance, weight, bias};
    REQUIRE(x);
    REQUIRE(mean);
    REQUIRE(variance);
    TRY(read_options(options, &r->options));
    r->x = &x->array;
    TRY(check_float("x", r->x));
    if (r->x->ndim < 2)
        return fail(MT_ERR_SHAPE, "x is %s, but must have a batch and a channel axis",
                    shape_of(r->x).text);
    PROFILE_OPERAND("x", r->x);
    bool is_last = r->options.layout == MT_LAYOUT_NHWC;
    r->channel_axis = is_last ? r->x->ndim - 1 : 1;
    for (int i = 0; i < PARAMETERS; i++) {
        const array *p = r->parameters[i] = given[i] ? &given[i]->array : NULL;
        if (!p) continue;
        TRY(check_same_device("x", r->x, names[i], p));
        if (p->dtype != dtype_accumulator(r->x->dtype))
            TRY(check_same_dtype("x", r->x, names[i], p));
        TRY(check_one_each(names[i], p, r->x->shape[r->channel_axis],
                           is_last ? "channel (x's last axis)" : "channel (x's axis 1)"));
    }
    return MT_OK;
}

static channel_values values_of(const array *a) {
    return a ? (channel_values){a->data, a->strides[0], a->dtype} : (channel_values){0};
}

/* Back ends read the parameters before they write anything, so only x can be overwritten too soon.
 */
static mt_status normalize(const request *r, const array *out) {
    if (out->size == 0) return MT_OK;
    const array *x = r->x;
    TEMPORARY(saved);
    if (array_overlaps(out, x) && !array_is_same(out, x))
        TRY(temporary_replace(&saved, &x, x->ndim));
    batch_norm_job job = {.out = out->data,
                          .in = x->data,
                          .dtype = x->dtype,
                          .relu = r->options.activation == MT_ACTIVATION_RELU,
                          .channels = x->shape[r->channel_axis],
                          .mean = values_of(r->parameters[MEAN]),
                          .variance = values_of(r->parameters[VARIANCE]),
                          .weight = values_of(r->parameters[WEIGHT]),
                          .bias = values_of(r->parameters[BIAS]),
                          .epsilon = r->options.epsilon};
    walk_axis axes[MT_MAX_DIMS];
    for (int32_t axis = 0; axis < x->ndim; axis++)
        axes[axis] = (walk_axis){x->shape[axis],
                                 {out->strides[axis], x->strides[axis], axis == r->channel_axis}};
    walk_in_memory_order(&job.elements, axes, x->ndim, 0);
    return backend_of(x->device)->batch_norm(x->device, &job);
}

mt_status mt_batch_norm(const mt_tensor *x, const mt_tensor *mean, const mt_tensor *variance,
                        const mt_tensor *weight, const mt_tensor *bias,
                        const mt_batch_norm_options *options, mt_tensor **out) {
    ENTER();
    request r;
    TRY(make_request(&r, x, mean, variance, weight, bias, options));
    REQUIRE(out);
    mt_tensor *result;
    TRY(tensor_new(r.x->device, r.x->dtype, r.x->ndim, r.x->shape, &result));
    array_adopt_order(&result->array, r.x);
    return tensor_publish(normalize(&r, &result->array), result, out);
}

mt_status mt_batch_norm_into(const mt_tensor *x, const mt_tensor *mean, const mt_tensor *variance,
                             const mt_tensor *weight, const mt_tensor *bias,
                             const mt_batch_norm_options *options, mt_tensor *out) {
    ENTER();
    request r;
    TRY(make_request(&r, x, mean, variance, weight, bias, options));
    REQUIRE(out);
    TRY(prepare_output(out, r.x->device, r.x->dtype, r.x->ndim, r.x->shape));
    return normalize(&r, &out->array);
}
