/* Running totals, in any dtype. */
#include "kernels/cuda/indexing.h"

template <typename Wide, typename Load, typename Store>
INLINE void scan_part(const scan_arguments &all, Wide zero, const Load &load, const Store &store) {
    const scan_job &job = all.job;
    int64_t part = thread_number();
    const int64_t line = take_coordinate(part, all.lines), in = locate(all.in_lines, line),
                  out = locate(all.out_lines, line),
                  end = minimum((part + 1) * all.part, job.along.size);
    Wide total = job.multiplies ? 1 : zero;
    if (part > 0 && !all.only_totals)
        total = ((const Wide *)all.totals)[thread_number() - job.lines.size];
    FOR_ROLLED (int64_t i = part * all.part; i < end; i++) {
        const Wide value = load(job.in_dtype, job.in, in + i * job.along.strides[1]);
        total = job.multiplies ? total * value : total + value;
        if (!all.only_totals) store(job.out_dtype, job.out, out + i * job.along.strides[0], total);
    }
    if (all.only_totals) ((Wide *)all.totals)[thread_number()] = total;
}

INLINE void scan(const scan_arguments &all) {
    if (thread_number() >= all.threads) return;
    if (dtype_is_float(all.job.in_dtype))
        scan_part(
            all, -0.0, [](auto... from) { return load_double(from...); },
            [](auto... to) { store_double(to...); });
    else
        scan_part(
            all, UINT64_C(0), [](auto... from) { return load_integer(from...); },
            [](mt_dtype, char *data, int64_t at, uint64_t total) {
                ((uint64_t *)data)[at] = total;
            });
}
