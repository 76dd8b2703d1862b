/* What the libFuzzer targets share. Each tries an input twice: as a whole file, and as a line of
 * header and then data, behind a prefix with the right size, which mutation would seldom keep. */
#ifndef TESTS_FUZZ_FUZZ_H
#define TESTS_FUZZ_FUZZ_H

#include <string.h>

#include "minitensor.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);

static inline size_t first_line_size(const uint8_t *input, size_t size) {
    const uint8_t *newline = memchr(input, '\n', size);
    return newline ? (size_t)(newline + 1 - input) : size;
}

/* Opens a file of these bytes, reads all that it holds, and aborts if a promise is broken. */
void try_file(const void *prefix, size_t prefix_size, const uint8_t *input, size_t size);

#endif
