/* A stable merge sort of pairs, in which each finds its own place by a binary search. */
#ifndef KERNELS_CUDA_MERGE_H
#define KERNELS_CUDA_MERGE_H

#include "kernels/cuda/arguments.h"

/* The first of the sorted pairs from `low` to `high` whose key is beyond this one, or is it. */
INLINE int64_t search_pairs(const sorted_pair *pairs, int64_t low, int64_t high, int64_t key,
                            bool passes_equal) {
    FOR_ROLLED (; low < high;) {
        const int64_t middle = (low + high) >> 1, found = pairs[middle].key;
        if (found < key || (passes_equal && found == key))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Puts pair i where it goes when its run is merged with the neighbouring one. */
INLINE void merge_pair(const sorted_pair *from, sorted_pair *to, int64_t count, int64_t run,
                       int64_t i) {
    const sorted_pair pair = from[i];
    const int64_t other = minimum((i ^ run) & -run, count),
                  before =
                      search_pairs(from, other, minimum(other + run, count), pair.key, i & run) -
                      other;
    to[(i & ~run) + before] = pair;
}

/* The block makes its SORTED_IN_BLOCK of `all` pairs by make(number), and sorts them in runs of
 * `length` or more. */
template <typename Make>
INLINE void sort_in_block(sorted_pair *to, int64_t all, int64_t length, const Make &make) {
    __shared__ sorted_pair lists[2][SORTED_IN_BLOCK];
    const int64_t first = (int64_t)blockIdx.x * SORTED_IN_BLOCK;
    const int count = (int)minimum(all - first, SORTED_IN_BLOCK);
    FOR_ROLLED (int i = threadIdx.x; i < count; i += BLOCK_THREADS)
        lists[0][i] = make(first + i);
    int from = 0;
    FOR_ROLLED (int run = 1; run < count && run < length; run *= 2, from ^= 1) {
        __syncthreads();
        FOR_ROLLED (int i = threadIdx.x; i < count; i += BLOCK_THREADS)
            merge_pair(lists[from], lists[from ^ 1], count, run, i);
    }
    __syncthreads();
    FOR_ROLLED (int i = threadIdx.x; i < count; i += BLOCK_THREADS)
        to[first + i] = lists[from][i];
}

#endif
