/* Softmax. `lanes` neighbouring threads share a line, and read it three times. */

template <operation op, typename Value> struct line_fold {
    Value value;
    __device__ void join(line_fold other) { value = real_operation(op, value, other.value); }
};

/* What `op` makes of all the lanes' values, for each of them. */
template <operation op, typename Value>
INLINE Value fold_line(Value value, int32_t lane, int32_t lanes) {
    __shared__ line_fold<op, Value> shared[BLOCK_THREADS];
    line_fold<op, Value> fold = {value};
    join_lanes(fold, shared, lane, lanes, 1);
    if (lane == 0) shared[threadIdx.x] = fold;
    __syncthreads();
    return shared[threadIdx.x - lane].value; /* the other fold's barrier comes before a rewrite */
}

/* Calls visit(i, in[i]) for a lane's share of a line, with several loads in flight. */
template <typename Value, typename Visit>
INLINE void for_each_value(const Value *in, int64_t length, int32_t lane, int32_t lanes,
                           const Visit &visit) {
    constexpr int AT_ONCE = 4;
    FOR_ROLLED (int64_t first = lane; first < length; first += AT_ONCE * lanes) {
        Value values[AT_ONCE];
        FOR_UNROLLED (int j = 0; j < AT_ONCE; j++)
            values[j] = first + j * lanes < length ? in[first + j * lanes] : 0;
        FOR_UNROLLED (int j = 0; j < AT_ONCE; j++)
            if (first + j * lanes < length) visit(first + j * lanes, values[j]);
    }
}

template <typename Value> INLINE void softmax_lines(const softmax_arguments &all) {
    const softmax_job &job = all.job;
    const int32_t lanes = all.lanes, lane = threadIdx.x % lanes, width = blockDim.x / lanes;
    for (int64_t first = (int64_t)blockIdx.x * width; first < job.lines.size;
         first += (int64_t)gridDim.x * width) {
        int64_t line = first + threadIdx.x / lanes, length = line < job.lines.size ? job.length : 0;
        walk_offsets at = walk_locate(&job.lines, length ? line : 0);
        const Value *in = (const Value *)job.in + at.of[1];
        Value *out = (Value *)job.out + at.of[0];

        Value largest = -(Value)INFINITY;
        for_each_value(in, length, lane, lanes,
                       [&](int64_t, Value x) { largest = real_operation(OP_MAXIMUM, x, largest); });
        largest = fold_line<OP_MAXIMUM>(largest, lane, lanes);
        auto exponential = [&](Value x) { return real_operation(OP_EXP, x - largest, x); };
        double sum = 0; /* so that long lines stay accurate */
        for_each_value(in, length, lane, lanes, [&](int64_t, Value x) { sum += exponential(x); });
        const Value total = fold_line<OP_ADD>((Value)sum, lane, lanes), scale = 1 / total,
                    offset = real_operation(OP_LOG, total, total);
        for_each_value(in, length, lane, lanes, [&](int64_t i, Value x) {
            out[i] = job.logarithm ? x - largest - offset : exponential(x) * scale;
        });
    }
}

KERNEL softmax32(const softmax_arguments all) {
    softmax_lines<float>(all);
}

KERNEL softmax64(const softmax_arguments all) {
    softmax_lines<double>(all);
}
