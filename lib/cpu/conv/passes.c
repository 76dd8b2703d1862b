/* Convolution's passes: running each phase of a job, and preparing a filter for them. */
#include "lib/core/log.h"
#include "lib/core/profile.h"
#include "lib/cpu/conv/filter.h"
#include "lib/cpu/conv/transposed.h"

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
                                          [CONV_PLANES] = "planes",
                                          [CONV_DEPTHWISE] = "the depthwise kernel",
                                          [CONV_WINOGRAD] = "Winograd's method",
                                          [CONV_TURNED] = "GEMM, turned",
                                          [CONV_MATMUL] = "matmul"};
    log_line(MT_LOG_DEBUG, "convolution%s by %s", passes[job->pass], methods[method]);
    PROFILE_ALGORITHM("%s", methods[method]);
}

static mt_status run_phases(const conv_job *job) {
    if (phases_leave_gaps(job)) TRY(fill_with_bias(job));
    for (phase p = {0}; next_phase(job, &p);) {
        if (p.plan.pixels == 0) continue;
        bool by_matmul = phase_count(job) == 1 && conv_suits_matmul(&p.plan, job);
        bool is_turned = job->pass == CONV_FILTER_GRADIENT && p.plan.flipped;
        log_method(job, by_matmul ? CONV_MATMUL : is_turned ? CONV_TURNED : p.plan.format.method);
        TRY(by_matmul                           ? conv_by_matmul(&p.plan, job)
            : job->pass == CONV_FILTER_GRADIENT ? conv_filter_gradient(&p.plan)
                                                : conv_forward(&p.plan, p.packed, job));
    }
    return MT_OK;
}

static mt_status run_data_gradient(const conv_job *job) {
    conv_job some;
    return is_better_transposed(job, &some) ? run_transposed(job, some, run_phases)
                                            : run_phases(job);
}

/* Where taps lie side by side, each phase would read all of a large filter to pack its own. */
static mt_status run_with_taps_outermost(const conv_job *job) {
    const int64_t rows = job->groups * job->out_channels, plane = rows * job->in_channels;
    block *scratch;
    TRY(allocator_take(MT_CPU, conv_taps(job) * plane * dtype_size(job->dtype), &scratch));
    conv_job arranged = *job;
    arranged.w = (conv_operand){scratch->data, job->in_channels, 1, {0}};
    for (int64_t i = MT_CONV_AXES - 1, stride = plane; i >= 0; stride *= job->axes[i--].taps)
        arranged.w.spatial[i] = stride;
    copy_job copy = {arranged.w.data, job->w.data, job->dtype, job->dtype, {0}};
    walk_start(&copy.elements);
    for (int32_t i = 0; i < MT_CONV_AXES; i++)
        walk_append(&copy.elements,
                    (walk_axis){job->axes[i].taps, {arranged.w.spatial[i], job->w.spatial[i]}});
    walk_append(&copy.elements, (walk_axis){rows, {job->in_channels, job->w.outer}});
    walk_append(&copy.elements, (walk_axis){job->in_channels, {1, job->w.channel}});
    mt_status status = cpu_copy(MT_CPU, &copy);
    if (status == MT_OK) status = run_data_gradient(&arranged);
    allocator_give(scratch);
    return status;
}

mt_status cpu_conv(mt_device device, const conv_job *job) {
    (void)device;
    if (job->pass == CONV_FORWARD) return run_phases(job);
    if (job->pass == CONV_FILTER_GRADIENT) {
        const conv_job chosen = turned_if_better(job);
        return run_phases(&chosen);
    }
    if (job->packed) return run_data_gradient(job);
    /* A lone window has any stride. With one as long as itself, no phase multiplies by padding. */
    conv_job eased = *job;
    for (int32_t axis = 0; axis < MT_CONV_AXES; axis++) {
        conv_axis *a = &eased.axes[axis];
        if (a->out == 1 && a->before == 0 && a->dilation == 1) a->stride = maximum(a->in, a->taps);
    }
    bool is_large = job->in_channels >= 16 && job->in_channels * job->out_channels >= 1024;
    if (is_large && phase_count(&eased) > 1 && job->w.outer != 1 && job->w.channel != 1)
        return run_with_taps_outermost(&eased);
    return run_data_gradient(&eased);
}

mt_status cpu_pack_filter(const conv_job *job, block **packed) {
    conv_job some; /* formats are chosen for the layout that will run */
    if (is_better_transposed(job, &some)) job = &some;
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
