/* The libFuzzer target for .npy. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    uint32_t header_size = first_line_size(input, size), version = 1 + size % 3;
    uint8_t prefix[12] = {0x93, 'N', 'U', 'M', 'P', 'Y', version, 0};
    memcpy(prefix + 8, &header_size, sizeof header_size);
    try_file("", 0, input, size);
    try_file(prefix, version == 1 ? 10 : 12, input, size);
    return 0;
}
