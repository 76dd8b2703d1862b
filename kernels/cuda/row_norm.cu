/* Layer, RMS and group normalisation. A team takes a row, and reads it again from the cache. */
#include "kernels/cuda/line.h"
#include "kernels/cuda/quad.h"

template <typename Value> struct row_terms {
    Value prescale, centre, offset, scale;
    __device__ Value centred(Value x) const { return fma(x, prescale, -centre); }
    __device__ Value normalized(Value x) const { return (centred(x) - offset) * scale; }
};

template <mt_dtype dtype> struct normalized_row : line<dtype> {
    typedef value_t<dtype> Value;
    typedef element_t<dtype> Element;
    using line<dtype>::width, line<dtype>::number, line<dtype>::length;
    const row_norm_arguments &all;
    int64_t start; /* of the row, in each large operand */

    __device__ __forceinline__ explicit normalized_row(const row_norm_arguments &of)
        : line<dtype>(of.lines), all(of), start(this->offset(0)) {}

    template <int loads = 1, typename Visit>
    __device__ __forceinline__ void for_each_pack(const Visit &visit) const {
        line<dtype>::template for_each_pack<loads>((const Element *)all.job.in + start, 1, visit);
    }

    /* The means of a and of a · b, where terms(at, x, a, b) sets those for a pack. */
    template <int loads, typename Terms>
    __device__ __forceinline__ two_sums means(const Terms &terms) const {
        Value first = 0, second = 0;
        for_each_pack<loads>([&](int64_t at, values_of<dtype> x) {
            values_of<dtype> a, b;
            terms(at, x, a, b);
            Value sums[2] = {};
            FOR_UNROLLED (int i = 0; i < width; i++)
                if (i < this->count_from(at)) sums[0] += a[i], sums[1] = fma(a[i], b[i], sums[1]);
            first += sums[0], second += sums[1];
        });
        const two_sums all_lanes = join_team(two_sums{first, second}, all.lines.teams);
        return {all_lanes.first * all.share, all_lanes.second * all.share};
    }

    __device__ __forceinline__ values_of<dtype> parameters(channel_values v, int64_t at,
                                                           Value if_absent) const {
        if (!v.data) return repeated<width>(if_absent);
        int64_t sample = minimum(number, all.lines.count - 1);
        const int64_t first = take_coordinate(sample, all.groups) * all.job.length + at;
        const int count = this->count_from(at);
        if (all.job.inner == 1 && v.dtype == dtype)
            return widened<dtype>(load_pack<width>((const Element *)v.data + first, count));
        values_of<dtype> values = {};
        int64_t channel = first, within = take_coordinate(channel, all.inner);
        FOR_UNROLLED (int i = 0; i < width; i++) {
            if (i < count)
                values.set(i, v.dtype == dtype ? widened<dtype>(((const Element *)v.data)[channel])
                                               : ((const Value *)v.data)[channel]);
            if (++within == all.job.inner) within = 0, channel++;
        }
        return values;
    }

    __device__ __forceinline__ row_terms<Value> *saved() const {
        return (row_terms<Value> *)all.job.statistics + minimum(number, all.lines.count - 1);
    }
};

template <mt_dtype dtype> INLINE void row_norm(const row_norm_arguments &all) {
    typedef value_t<dtype> Value;
    const row_norm_job &job = all.job;
    const normalized_row<dtype> row(all);
    row_terms<Value> t = {1, 0, 0, 0};
    double total;
    FOR_ROLLED (bool is_last = false;; is_last = true) {
        two_sums moments = {0, 0};
        FOR_ROLLED (int pass = !job.centres; pass < 2; pass++) {
            t.centre = (Value)moments.first;
            moments = row.template means<2>([&](int64_t, values_of<dtype> x, auto &a, auto &b) {
                FOR_UNROLLED (int i = 0; i < row.width; i++)
                    a.set(i, t.centred(x[i])), b.set(i, a[i]);
            });
        }
        t.offset = job.centres ? (Value)moments.first : 0;
        total = row_total(t.offset, moments.second, job.epsilon, t.prescale);
        const bool is_out_of_range = row.length > 0 && !row_is_in_range(dtype, total);
        if (is_last || !in_any_thread(is_out_of_range)) break;
        Value peak = 0;
        FOR_ROLLED (int64_t at = lane_in(all.lines.teams); at < row.length;
                    at += 1 << all.lines.teams.lane_bits)
            peak = fmax(peak,
                        fabs(widened<dtype>(((const element_t<dtype> *)job.in)[row.start + at])));
        peak = row.join_largest(peak);
        if (is_out_of_range) t.prescale = (Value)row_prescale(dtype, peak, job.epsilon);
    }
    t.scale = (Value)row_scale(dtype, total, job.epsilon);
    if (job.statistics && row.length > 0 && lane_in(all.lines.teams) == 0) *row.saved() = t;
    row.for_each_pack([&](int64_t at, values_of<dtype> x) {
        const values_of<dtype> weight = row.parameters(job.weight, at, 1),
                               bias = row.parameters(job.bias, at, (Value)-0.0);
        FOR_UNROLLED (int i = 0; i < row.width; i++)
            x.set(i, fma(t.normalized(x[i]), weight[i], bias[i]));
        row.store((element_t<dtype> *)job.out + row.start, 1, at, x);
    });
}

/* kernels/cpu/nn/row_norm.h has the formula. */
template <mt_dtype dtype> INLINE void row_norm_gradient(const row_norm_arguments &all) {
    typedef value_t<dtype> Value;
    const row_norm_job &job = all.job;
    const normalized_row<dtype> row(all);
    const row_terms<Value> t = *row.saved();
    const auto terms = [&](int64_t at, values_of<dtype> x, values_of<dtype> &g,
                           values_of<dtype> &n) {
        const values_of<dtype> weight = row.parameters(job.weight, at, 1);
        g = widened<dtype>(row.load((const element_t<dtype> *)job.gradient + row.start, 1, at));
        FOR_UNROLLED (int i = 0; i < row.width; i++)
            g.set(i, g[i] * weight[i]), n.set(i, t.normalized(x[i]));
    };
    const two_sums means = row.template means<1>(terms);
    const Value first = job.centres ? (Value)means.first : 0, second = (Value)means.second;
    row.for_each_pack([&](int64_t at, values_of<dtype> x) {
        values_of<dtype> g, n;
        terms(at, x, g, n);
        FOR_UNROLLED (int i = 0; i < row.width; i++)
            g.set(i, fma(n[i], -second, g[i] - first) * t.scale * t.prescale);
        row.store((element_t<dtype> *)job.out + row.start, 1, at, g);
    });
}

template <mt_dtype real> INLINE void row_sums(const row_sums_arguments &all) {
    typedef value_t<real> Value;
    const row_norm_job &job = all.job;
    int64_t part = team_number(all.teams);
    const bool exists = part < all.count;
    const int64_t channel = take_coordinate(part, all.channels),
                  group = quotient(channel, all.in_group),
                  end = exists ? minimum((part + 1) * job.part, job.samples) : 0;
    Value sums[2] = {};
    FOR_ROLLED (int64_t sample = part * job.part; sample < end; sample++) {
        const row_terms<Value> t =
            ((const row_terms<Value> *)job.statistics)[sample * job.groups + group];
        const int64_t start = (sample * job.channels + channel) * job.inner;
        FOR_ROLLED (int64_t i = lane_in(all.teams); i < job.inner; i += 1 << all.teams.lane_bits) {
            const Value g = load_value<Value>(job.dtype, job.gradient, start + i);
            sums[0] =
                fma(g, t.normalized(load_value<Value>(job.dtype, job.in, start + i)), sums[0]);
            sums[1] += g;
        }
    }
    const two_sums total = join_team(two_sums{sums[0], sums[1]}, all.teams);
    if (!exists || lane_in(all.teams) != 0) return;
    Value *out = (Value *)job.sums + part * 2 * job.channels + channel;
    out[0] = (Value)total.first, out[job.channels] = (Value)total.second;
}
