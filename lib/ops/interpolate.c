/* Interpolation, as one resampling along each spatial axis. */
#include "lib/ops/call.h"
#include "lib/ops/formulas.h"

OPTIONS(mt_interpolate_options, 48, )

typedef struct {
    int32_t axis;
    resample_job job; /* without its operands */
} resampling;

static mt_status infer_resampling(op_call *c) {
    const resampling *r = c->state;
    array x = *input(c, 0);
    x.shape[r->axis] = r->job.is_transposed ? r->job.inputs : r->job.outputs;
    TRY(array_init(&c->result, x.device, x.dtype, x.ndim, x.shape));
    array_follow_order(&c->result, input(c, 0));
    return MT_OK;
}

static mt_status run_resampling(op_call *c, const array *out) {
    const resampling *r = c->state;
    const array *x = input(c, 0);
    resample_job job = r->job;
    job.out = out->data, job.in = x->data, job.dtype = x->dtype;
    job.out_stride = out->strides[r->axis], job.in_stride = x->strides[r->axis];
    array_lines(out, x, r->axis, &job.lines);
    return compute_resample(x->device, &job);
}

static backward_function resampling_backward;

KERNEL_OP(resampling_op, resampling, infer_resampling, run_resampling, resampling_backward,
          saves_nothing, .names = {"x"});

static mt_status resampling_backward(node *n) {
    resampling r = *(const resampling *)n->state;
    r.job.is_transposed = true;
    return call_new(&resampling_op, &r, INPUTS(n->gradient), gradient_of(n, 0));
}

typedef struct {
    int32_t count;
    const int64_t *sizes;
    const mt_interpolate_options *given;
    mt_interpolate_options options;
} interpolation;

static int32_t first_spatial_axis(const interpolation *s) {
    return s->options.layout == MT_LAYOUT_NHWC ? 1 : 2;
}

static mt_status infer_interpolation(op_call *c) {
    interpolation *s = c->state;
    const mt_interpolate_options *o = &s->options;
    const int64_t *sizes = s->sizes;
    array x = *input(c, 0);
    REQUIRE(sizes);
    TRY(check_float("x", &x));
    TRY(options_read(&mt_interpolate_options_type, s->given, &s->options));
    CHECK_CHOICE(o, mode, MT_INTERPOLATION_CUBIC, "MT_INTERPOLATION_");
    CHECK_CHOICE(o, layout, MT_LAYOUT_NHWC, "MT_LAYOUT_");
    if (o->align_corners && o->mode < MT_INTERPOLATION_LINEAR)
        return fail(MT_ERR_INVALID_ARGUMENT,
                    "options->align_corners is for the linear and cubic modes");
    if (s->count < 1 || s->count > MT_CONV_AXES || s->count != x.ndim - 2)
        return fail(MT_ERR_SHAPE,
                    "x is %s, but must have 1 to 3 spatial axes, one for each of the %d sizes",
                    shape_of(&x).text, s->count);
    for (int32_t i = 0; i < s->count; i++) {
        int64_t *size = &x.shape[first_spatial_axis(s) + i];
        if (*size < 1 || sizes[i] < 1)
            return fail(MT_ERR_SHAPE, "no spatial size may be below 1: x is %s, sizes is %s",
                        shape_of(input(c, 0)).text, text_of_list(s->count, sizes).text);
        if (o->scale[i] != 0 && !(fabs(o->scale[i] * (double)*size - (double)sizes[i]) < 1))
            return fail(MT_ERR_INVALID_ARGUMENT,
                        "a scale of %g does not take size %" PRId64 " to %" PRId64, o->scale[i],
                        *size, sizes[i]);
        *size = sizes[i];
    }
    return array_init(&c->result, x.device, x.dtype, x.ndim, x.shape);
}

static resample_job job_along(const interpolation *s, int32_t i, int64_t inputs) {
    const mt_interpolate_options *o = &s->options;
    resample_job job = {.mode = o->mode, .inputs = inputs, .outputs = s->sizes[i]};
    if (o->align_corners) {
        job.scale = job.outputs > 1 ? (double)(inputs - 1) / (double)(job.outputs - 1) : 0;
        return job;
    }
    job.scale = o->scale[i] != 0 ? 1 / o->scale[i] : (double)inputs / (double)job.outputs;
    job.shift = (job.scale - 1) / 2;
    return job;
}

/* The last axis is likely to have no vector code, so it goes when x is at its smallest. */
static mt_status decompose_interpolation(const op_call *c, mt_tensor **out) {
    WORKSPACE(w);
    const interpolation *s = c->state;
    const mt_tensor *x = MAKE(w, tensor_widened, c->inputs[0]);
    const bool grows = c->result.size >= x->array.size;
    for (int32_t turn = 0; turn < s->count; turn++) {
        const int32_t i = grows ? s->count - 1 - turn : turn, axis = first_spatial_axis(s) + i;
        x = MAKE(w, call_new, &resampling_op,
                 &(resampling){axis, job_along(s, i, x->array.shape[axis])}, INPUTS(x));
    }
    return tensor_as(x, c->result.dtype, out);
}

COMPOSITE_OP(interpolation_op, interpolation, infer_interpolation, decompose_interpolation,
             .names = {"x"});

PUBLIC_OP(mt_interpolate,
          (const mt_tensor *x, int32_t count, const int64_t *sizes,
           const mt_interpolate_options *options),
          &interpolation_op, &(interpolation){count, sizes, .given = options}, INPUTS(x))
