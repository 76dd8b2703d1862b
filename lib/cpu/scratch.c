/* Scratch memory for a threaded operation. */
#include "lib/cpu/cpu.h"

mt_status cpu_take_scratch(int64_t shared, int64_t each, int32_t *threads, block **scratch) {
    for (; *threads > 1; *threads /= 2) {
        error_message ignored;
        DIVERT_ERRORS(&ignored);
        if (allocator_borrow(MT_CPU, shared + *threads * each, scratch) == MT_OK) return MT_OK;
    }
    return allocator_borrow(MT_CPU, shared + each, scratch);
}
