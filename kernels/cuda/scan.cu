/* Running totals, in any dtype. */
#include <type_traits>

#include "kernels/cuda/indexing.h"

template <typename Wide, typename Load, typename Store>
INLINE void scan_part(const scan_arguments &all, Wide zero, const Load &load, const Store &store) {
    const scan_job &job = all.job;
    int64_t part = thread_number();
    const int64_t line = take_coordinate(part, all.lines), in = locate(all.in_lines, line),
                  out = locate(all.out_lines, line),
                  end = minimum((part + 1) * all.part, job.along.size);
    const bool splits = std::is_same_v<Wide, double> && job.multiplies;
    Wide total = job.multiplies ? 1 : zero;
    int64_t exponent = 0;
    if (part > 0 && !all.only_totals) {
        const int64_t before = (thread_number() - job.lines.size) * TOTAL_WORDS;
        total = ((const Wide *)all.totals)[before],
        exponent = ((const int64_t *)all.totals)[before + TOTAL_EXPONENT];
        if (splits && !all.is_of_totals)
            total = (Wide)ldexp((double)total, (int)maximum(minimum(exponent, 4096), -4096));
    }
    FOR_ROLLED (int64_t i = part * all.part; i < end; i++) {
        const int64_t from = in + i * job.along.strides[1], to = out + i * job.along.strides[0];
        const Wide value = load(job.in_dtype, job.in, from);
        total = job.multiplies ? total * value : total + value;
        if (all.is_of_totals) exponent += ((const int64_t *)job.in)[from + TOTAL_EXPONENT];
        if (splits && (all.only_totals || all.is_of_totals) && total != 0 && total * 0 == 0) {
            const int shift = ilogb((double)total) + 1;
            total = (Wide)ldexp((double)total, -shift), exponent += shift;
        }
        if (all.only_totals) continue;
        store(job.out_dtype, job.out, to, total);
        if (all.is_of_totals) ((int64_t *)job.out)[to + TOTAL_EXPONENT] = exponent;
    }
    if (!all.only_totals) return;
    ((Wide *)all.totals)[thread_number() * TOTAL_WORDS] = total;
    ((int64_t *)all.totals)[thread_number() * TOTAL_WORDS + TOTAL_EXPONENT] = exponent;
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
