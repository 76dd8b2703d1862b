/* Sorting and searching, in any dtype. */
#include "kernels/cuda/indexing.h"
#include "kernels/cuda/merge.h"

INLINE void merge_pairs(const merge_arguments &all) {
    const int64_t i = thread_number();
    if (i < all.count) merge_pair(all.from, all.to, all.count, all.run, i);
}

/* The padding stays after any element with the same key. */
INLINE void sort_keys(const order_arguments &all) {
    const sort_job &job = all.job;
    sort_in_block(all.to, all.count, job.length, [&](int64_t i) {
        const int64_t line = i >> all.line_bits, position = i - (line << all.line_bits);
        if (position >= job.length) return sorted_pair{INT64_MAX, position};
        const uint64_t key =
            order_key(job.dtype, job.in,
                      locate(all.in_lines, all.first_line + line) + position * job.in_stride);
        return sorted_pair{(int64_t)(job.descending ? ~key : key) ^ INT64_MIN, position};
    });
}

INLINE void store_order(const order_arguments &all) {
    int64_t line = thread_number();
    const int64_t rank = take_coordinate(line, all.kept);
    if (line << all.line_bits < all.count)
        all.job.out[locate(all.out_lines, all.first_line + line) + rank * all.job.out_stride] =
            all.sorted[(line << all.line_bits) + rank].value;
}

INLINE void search_sorted(const search_arguments &all) {
    FOR_EACH_INDEX (i, all.job.elements.size)
        all.job.out[locate(all.at[0], i)] =
            search_position(&all.job, all.job.dtype, locate(all.at[1], i), locate(all.at[2], i));
}
