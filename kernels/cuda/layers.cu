/* Pooling and batch normalisation. */

/* A thread takes one output, and its neighbours those that lie beside it. */
template <typename Value> INLINE void pool_outputs(const pool_arguments &all) {
    const pool_job &job = all.job;
    const Value nothing = job.averages ? 0 : -(Value)INFINITY;
    FOR_EACH_INDEX (output, all.outputs) {
        int64_t index = output, channel = 0, in = 0, out = 0, divisor = 1;
        int64_t counts[MT_CONV_AXES], steps[MT_CONV_AXES];
        if (all.channels_last) channel = next_coordinate(index, job.channels);
        FOR_UNROLLED (int axis = MT_CONV_AXES - 1; axis >= 0; axis--) {
            const conv_axis &a = job.axes[axis];
            const int64_t at = next_coordinate(index, a.out), start = at * a.stride - a.before;
            range taps = {0, a.taps};
            int64_t counted = a.taps;
            if (start < 0 || start + conv_reach(&a, 1) > a.in) {
                taps = conv_taps_within(&a, at);
                counted = conv_taps_within(&job.counted[axis], at).count;
            }
            counts[axis] = taps.count;
            steps[axis] = a.dilation * job.x.spatial[axis];
            in += (start + taps.first * a.dilation) * job.x.spatial[axis];
            out += at * job.y.spatial[axis];
            divisor *= counted;
        }
        if (!all.channels_last) channel = next_coordinate(index, job.channels);
        in += index * job.x.outer + channel * job.x.channel;
        out += index * job.y.outer + channel * job.y.channel;

        with_element<Value>(job.dtype, [&](auto, mt_dtype dtype) {
            Value total = 0, runs = 0, run = nothing, value;
            uint32_t count = 0;
            FOR_ROLLED (int64_t d = 0; d < counts[0]; d++) {
                FOR_ROLLED (int64_t h = 0; h < counts[1]; h++) {
                    FOR_ROLLED (int64_t w = 0; w < counts[2]; w++) {
                        cast_element(computed_dtype<Value>, &value, 0, dtype, job.x.data,
                                     in + d * steps[0] + h * steps[1] + w * steps[2]);
                        run = job.averages ? run + value : real_operation(OP_MAXIMUM, run, value);
                        if (!job.averages || ++count % POOL_RUN != 0) continue;
                        runs += run, run = 0;
                        if (count % POOL_RUNS == 0) total += runs, runs = 0;
                    }
                }
            }
            if (job.averages)
                run = (total + runs + run) / (Value)(job.divisor ? job.divisor : divisor);
            cast_element(dtype, job.y.data, out, computed_dtype<Value>, &run, 0);
        });
    }
}

KERNEL pool32(const pool_arguments all) {
    pool_outputs<float>(all);
}

KERNEL pool64(const pool_arguments all) {
    pool_outputs<double>(all);
}

KERNEL tabulate_norms(const norm_table_arguments all) {
    FOR_EACH_INDEX (channel, all.job.channels)
        norm_tabulate(&all.job, all.table, all.pitch, channel);
}

/* The job's operand 2 is the table. */
template <typename Value, int width> INLINE void normalize(const elementwise_arguments &all) {
    const elementwise_job &job = all.job;
    FOR_EACH_INDEX (index, job.elements.size) {
        const walk_offsets at = walk_locate(&job.elements, index);
        group<Value, width> x = load_values<Value, width>(job, 1, at.of[1]);
        const auto mean = load_group<Value, width>(job, 2, at.of[2] + NORM_MEAN * all.pitch),
                   scale = load_group<Value, width>(job, 2, at.of[2] + NORM_SCALE * all.pitch),
                   bias = load_group<Value, width>(job, 2, at.of[2] + NORM_BIAS * all.pitch);
        FOR_UNROLLED (int i = 0; i < width; i++)
            x.of[i] = (x.of[i] - mean.of[i]) * scale.of[i] + bias.of[i];
        if (all.then_relu) apply<OP_RELU>(x, x);
        store_values(job, at.of[0], x);
    }
}

KERNEL normalize32(const elementwise_arguments all) {
    all.in_groups ? normalize<float, GROUP_WIDTH>(all) : normalize<float, 1>(all);
}

KERNEL normalize64(const elementwise_arguments all) {
    all.in_groups ? normalize<double, GROUP_WIDTH>(all) : normalize<double, 1>(all);
}
