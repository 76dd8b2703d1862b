/* Sums, means, maxima, minima and their positions. */
#include "kernels/cuda/reduction.h"

template <mt_dtype in_dtype> struct reducer_of {
    static constexpr mt_dtype dtype = in_dtype;
    static constexpr int inputs = 1;
    static constexpr bool is_integer = std::is_integral_v<value_t<dtype>>;
    typedef no_state State;

    const reduce_arguments &all;
    const char *data[inputs];

    __device__ int64_t offset(int64_t output) const { return locate(all.outputs, output); }
};

/* A few values are added in their own type, and those sums in float64, so that the error does not
 * grow with the length. Integers wrap. */
template <mt_dtype dtype> struct summing : reducer_of<dtype> {
    using reducer_of<dtype>::all, reducer_of<dtype>::is_integer;
    typedef sum_fold<std::conditional_t<is_integer, uint64_t, double>> Fold;

    template <typename Run>
    __device__ __forceinline__ void add(Fold &fold, no_state, const Run &run) const {
        value_t<dtype> sum = 0;
        FOR_UNROLLED (const value_t<dtype> value : run.of[0])
            sum = operate<OP_ADD>(sum, value);
        fold.value += sum;
    }

    __device__ __forceinline__ void finish(int64_t output, Fold fold) const {
        const int64_t at = this->offset(output);
        if constexpr (is_integer)
            store_integer(all.out_dtype, all.out, at, (int64_t)fold.value);
        else
            store_double(all.out_dtype, all.out, at,
                         all.divisor == 1 ? fold.value : fold.value / (double)all.divisor);
    }
};

/* The first of the largest. */
template <typename Value> struct extreme_fold {
    Value value;
    int64_t first;

    static __device__ extreme_fold none() {
        if constexpr (std::is_integral_v<Value>)
            return {LOWEST(Value), INT64_MAX};
        else
            return {-(Value)INFINITY, INT64_MAX};
    }

    __device__ void join(extreme_fold other) {
        if (beats(other.value, value) || (!beats(value, other.value) && other.first < first))
            *this = other;
    }
};

/* A minimum is the maximum in the reversed order. */
template <mt_dtype dtype> struct maximizing : reducer_of<dtype> {
    using reducer_of<dtype>::all, reducer_of<dtype>::is_integer;
    typedef value_t<dtype> Value;
    typedef extreme_fold<Value> Fold;

    __device__ Value ordered(Value value) const {
        if constexpr (is_integer)
            return all.is_minimum ? ~value : value;
        else
            return all.is_minimum ? -value : value;
    }

    template <int length>
    __device__ __forceinline__ void add(Fold &fold, no_state,
                                        const value_run<Value, 1, length> &run) const {
        Value best = ordered(run.of[0][0]);
        int at = 0;
        FOR_UNROLLED (int i = 1; i < length; i++) {
            const Value value = ordered(run.of[0][i]);
            if (i < run.count && beats(value, best)) best = value, at = i;
        }
        /* A thread meets its steps in order. */
        if (beats(best, fold.value) || fold.first == INT64_MAX)
            fold = {best, run.first + at * run.spacing};
    }

    __device__ __forceinline__ void finish(int64_t output, Fold fold) const {
        const int64_t at = this->offset(output);
        const Value value = ordered(fold.value);
        if (all.locates)
            ((int64_t *)all.out)[at] = fold.first;
        else if (all.out_dtype != dtype)
            ((Value *)all.out)[at] = value;
        else
            ((element_t<dtype> *)all.out)[at] = narrowed<dtype>(value);
    }
};

template <mt_dtype dtype> INLINE void sum_along(const reduce_arguments &all) {
    reduce<false>(all.plan, summing<dtype>{{all, {all.in}}});
}

template <mt_dtype dtype> INLINE void sum_across(const reduce_arguments &all) {
    reduce<true>(all.plan, summing<dtype>{{all, {all.in}}});
}

template <mt_dtype dtype> INLINE void extreme_along(const reduce_arguments &all) {
    reduce<false>(all.plan, maximizing<dtype>{{all, {all.in}}});
}

template <mt_dtype dtype> INLINE void extreme_across(const reduce_arguments &all) {
    reduce<true>(all.plan, maximizing<dtype>{{all, {all.in}}});
}
