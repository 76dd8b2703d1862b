/* The libFuzzer target for safetensors. */
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    uint64_t header_size = first_line_size(input, size);
    try_file("", 0, input, size);
    try_file(&header_size, sizeof header_size, input, size);
    return 0;
}
