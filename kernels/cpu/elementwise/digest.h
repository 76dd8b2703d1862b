/* The digest of a run, in loops that the compiler vectorises. */
#ifndef KERNELS_CPU_ELEMENTWISE_DIGEST_H
#define KERNELS_CPU_ELEMENTWISE_DIGEST_H

#include "kernels/common/digest.h"

/* A dense run goes eight bytes at a time. */
static uint64_t digest_run(const char *in, int64_t size, int64_t stride, int64_t count,
                           int64_t position) {
    const int64_t words = stride == 1 ? count * size / 8 : 0;
    uint64_t sum = 0, word;
    for (int64_t i = 0; i < words; i++) {
        memcpy(&word, in + 8 * i, sizeof word);
        sum += digest_term(word, position + i);
    }
    for (int64_t i = words * 8 / size; i < count; i++)
        sum += digest_term(digest_word(in, size, i * stride), position + i);
    return sum;
}

#endif
