/* Convolution's passes. A data gradient is a few forward convolutions, called its phases. */
#include "lib/core/log.h"
#include "lib/core/profile.h"
#include "lib/cpu/conv/filter.h"

enum { MANY_PHASES = 8, MOST_TRANSPOSED = 8 << 20 /* bytes */ };

/* A prepared filter is one of these for each phase, each followed by its packed form. */
typedef struct {
    _Alignas(CACHE_LINE) conv_format format;
} packed_header;

static int64_t common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : common_divisor(b, a % b);
}

/* Taps that are this far apart reach the same pixels of x: every stride-th one. */
static int64_t tap_period(const conv_axis *a) {
    return a->stride / common_divisor(a->stride, a->dilation);
}

static int64_t phases_along(const conv_axis *a) {
    return minimum(a->taps, tap_period(a));
}

static int64_t phase_count(const conv_job *job) {
    if (job->pass != CONV_DATA_GRADIENT) return 1;
    return phases_along(&job->axes[0]) * phases_along(&job->axes[1]) * phases_along(&job->axes[2]);
}

static void move_on(conv_operand *operand, mt_dtype dtype, int32_t axis, int64_t first,
                    int64_t step, int64_t count) {
    if (operand->data && count > 0)
        operand->data += first * operand->spatial[axis] * dtype_size(dtype);
    if (count > 1) operand->spatial[axis] *= step;
}

/* One phase: y, convolved at stride 1 with some of the taps in reverse, gives some of x's pixels.
 * It may have none. */
static conv_job phase_of(const conv_job *job, int64_t index) {
    conv_job phase = *job;
    phase.x = job->y;
    phase.y = job->x;
    phase.in_channels = job->out_channels;
    phase.out_channels = job->in_channels;
    phase.w.outer = job->w.channel;
    phase.w.channel = job->w.outer;
    for (int32_t axis = MT_CONV_AXES - 1; axis >= 0; axis--) {
        const conv_axis *a = &job->axes[axis];
        int64_t period = tap_period(a), tap = index % phases_along(a),
                shift = tap * a->dilation - a->before,
                first = (shift % a->stride + a->stride) % a->stride;
        index /= phases_along(a);
        conv_axis *turned = &phase.axes[axis];
        *turned = (conv_axis){.in = a->out,
                              .out = divide_up(maximum(a->in - first, 0), a->stride),
                              .taps = divide_up(a->taps - tap, period),
                              .stride = 1};
        turned->dilation = turned->taps > 1 ? period * a->dilation / a->stride : 1;
        turned->before = (shift - first) / a->stride + (turned->taps - 1) * turned->dilation;
        move_on(&phase.w, job->dtype, axis, tap, period, turned->taps);
        move_on(&phase.y, job->dtype, axis, first, a->stride, turned->out);
    }
    return phase;
}

static void plan_phase(const conv_job *job, int64_t index, const conv_format *format, bool prepares,
                       conv_plan *plan) {
    if (job->pass != CONV_DATA_GRADIENT) {
        conv_make_plan(job, false, format, prepares, plan);
        return;
    }
    conv_job phase = phase_of(job, index);
    conv_make_plan(&phase, true, format, prepares, plan);
}

/* Gives every output the value of a sum of nothing. */
static mt_status fill_with_bias(const conv_job *job) {
    bool is_forward = job->pass == CONV_FORWARD;
    const conv_operand *x = is_forward ? &job->y : &job->x;
    walk_axis axes[2 + MT_CONV_AXES] = {
        {job->batch, {x->outer}},
        {job->groups * (is_forward ? job->out_channels : job->in_channels),
         {x->channel, job->bias_stride}}};
    for (int32_t i = 0; i < MT_CONV_AXES; i++)
        axes[2 + i] = (walk_axis){is_forward ? job->axes[i].out : job->axes[i].in, {x->spatial[i]}};
    walk elements;
    walk_in_memory_order(&elements, axes, 2 + MT_CONV_AXES, 0);
    if (!job->bias)
        return cpu_fill(MT_CPU, &(fill_job){x->data, dtype_size(job->dtype), 0, elements});
    if (!job->relu)
        return cpu_copy(MT_CPU, &(copy_job){x->data, job->bias, job->dtype, job->dtype, elements});
    return cpu_elementwise(
        MT_CPU, &(elementwise_job){{x->data, (char *)job->bias}, OP_RELU, job->dtype, elements});
}

static void log_method(const conv_job *job, conv_method method) {
    static const char *const passes[] = {"", "'s data gradient", "'s filter gradient"};
    static const char *const methods[] = {[CONV_GEMM] = "GEMM",
                                          [CONV_DOTS] = "dot products",
                                          [CONV_DEPTHWISE] = "the depthwise kernel",
                                          [CONV_WINOGRAD] = "Winograd's method",
                                          [CONV_MATMUL] = "matmul"};
    log_line(MT_LOG_DEBUG, "convolution%s by %s", passes[job->pass], methods[method]);
    PROFILE_ALGORITHM("%s", methods[method]);
}

static mt_status run_phases(const conv_job *job) {
    bool has_gaps = false; /* pixels of x that no phase reaches */
    for (int32_t axis = 0; job->pass == CONV_DATA_GRADIENT && axis < MT_CONV_AXES; axis++)
        has_gaps |= phases_along(&job->axes[axis]) < job->axes[axis].stride;
    if (has_gaps) TRY(fill_with_bias(job));
    const packed_header *header = job->packed;
    for (int64_t index = 0, count = phase_count(job); index < count; index++) {
        conv_plan plan;
        plan_phase(job, index, header ? &header->format : NULL, false, &plan);
        const char *packed = header ? (const char *)(header + 1) : NULL;
        if (header) header = (const packed_header *)(packed + filter_bytes(&plan));
        if (plan.pixels == 0) continue;
        bool by_matmul = count == 1 && conv_suits_matmul(&plan, job);
        log_method(job, by_matmul ? CONV_MATMUL : plan.format.method);
        if (by_matmul) {
            if (job->bias && !has_gaps) TRY(fill_with_bias(job));
            TRY(conv_by_matmul(&plan, job->pass, job->bias));
        } else {
            TRY(job->pass == CONV_FILTER_GRADIENT ? conv_filter_gradient(&plan)
                                                  : conv_forward(&plan, packed, job));
        }
    }
    return MT_OK;
}

/* Every phase would transpose planes of y anew. With many, that is better done first, for a few
 * samples at a time. */
static mt_status run_on_transposed(const conv_job *job, int64_t sample_size) {
    int64_t size = dtype_size(job->dtype), channels = job->groups * job->out_channels,
            samples = even_piece(job->batch, MOST_TRANSPOSED / size / sample_size, 1);
    block *scratch;
    TRY(allocator_take(MT_CPU, samples * sample_size * size, &scratch));
    conv_job some = *job;
    some.y = (conv_operand){scratch->data, sample_size, 1, {0}};
    for (int64_t i = MT_CONV_AXES - 1, stride = channels; i >= 0; stride *= job->axes[i--].out)
        some.y.spatial[i] = stride;
    mt_status status = MT_OK;
    for (int64_t n = 0; n < job->batch && status == MT_OK; n += samples) {
        some.batch = minimum(samples, job->batch - n);
        some.x.data = job->x.data + n * job->x.outer * size;
        copy_job copy = {.out = some.y.data,
                         .in = job->y.data + n * job->y.outer * size,
                         .out_dtype = job->dtype,
                         .in_dtype = job->dtype};
        walk_start(&copy.elements);
        walk_append(&copy.elements, (walk_axis){some.batch, {sample_size, job->y.outer}});
        for (int32_t i = 0; i < MT_CONV_AXES; i++)
            walk_append(&copy.elements,
                        (walk_axis){job->axes[i].out, {some.y.spatial[i], job->y.spatial[i]}});
        walk_append(&copy.elements, (walk_axis){channels, {1, job->y.channel}});
        status = cpu_copy(MT_CPU, &copy);
        if (status == MT_OK) status = run_phases(&some);
    }
    allocator_give(scratch);
    return status;
}

mt_status cpu_conv(mt_device device, const conv_job *job) {
    (void)device;
    /* A lone window has any stride. With one as long as itself, no phase multiplies by padding. */
    conv_job eased = *job;
    for (int32_t axis = 0; axis < MT_CONV_AXES; axis++) {
        conv_axis *a = &eased.axes[axis];
        if (job->pass == CONV_DATA_GRADIENT && !job->packed && a->out == 1 && a->before == 0 &&
            a->dilation == 1)
            a->stride = maximum(a->in, a->taps);
    }
    int64_t channels = job->groups * job->out_channels,
            sample_size = channels * job->axes[0].out * job->axes[1].out * job->axes[2].out;
    if (phase_count(&eased) >= MANY_PHASES && channels > 1 && job->y.channel != 1 &&
        sample_size <= MOST_TRANSPOSED / dtype_size(job->dtype))
        return run_on_transposed(&eased, sample_size);
    return run_phases(&eased);
}

mt_status cpu_pack_filter(const conv_job *job, block **packed) {
    int64_t bytes = 0, count = phase_count(job);
    conv_plan plan;
    for (int64_t index = 0; index < count; index++) {
        plan_phase(job, index, NULL, true, &plan);
        bytes += (int64_t)sizeof(packed_header) + filter_bytes(&plan);
    }
    if (count == 1 && conv_suits_matmul(&plan, job)) return MT_OK; /* which takes it as it is */
    TRY(allocator_take_lasting(MT_CPU, bytes, packed));
    packed_header *header = (packed_header *)(*packed)->data;
    for (int64_t index = 0; index < count; index++) {
        plan_phase(job, index, NULL, true, &plan);
        header->format = plan.format;
        pack_filter(&plan, (char *)(header + 1));
        header = (packed_header *)((char *)(header + 1) + filter_bytes(&plan));
    }
    return MT_OK;
}
