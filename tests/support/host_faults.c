/* Wrappers, for the linker's --wrap. */
#include "tests/support/host_faults.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "tests/support/harness.h"

enum { MOST_BLOCKS = 512 };

static atomic_bool is_watching, keeps_failing;
static atomic_int_fast64_t requests, failing, mapped_bytes;
static void *_Atomic blocks[MOST_BLOCKS];

void host_watch(int64_t nth) {
    for (int i = 0; i < MOST_BLOCKS; i++)
        blocks[i] = NULL;
    requests = mapped_bytes = 0;
    failing = nth;
    is_watching = true;
}

void host_keep_failing(bool on) {
    keeps_failing = on;
}

int64_t host_requests(void) {
    return requests;
}

int64_t host_leaks(void) {
    int64_t count = mapped_bytes != 0;
    for (int i = 0; i < MOST_BLOCKS; i++)
        count += blocks[i] != NULL;
    return count;
}

static bool is_refused(void) {
    if (!is_watching) return false;
    int64_t nth = ++requests;
    if (failing == 0 || nth < failing || (nth > failing && !keeps_failing)) return false;
    errno = ENOMEM;
    return true;
}

static bool replace(void *old, void *new) {
    for (int i = 0; i < MOST_BLOCKS; i++)
        if (blocks[i] == old && atomic_compare_exchange_strong(&blocks[i], &(void *){old}, new))
            return true;
    return false;
}

static void *noted(void *block) {
    if (is_watching && block) CHECK(replace(NULL, block));
    return block;
}

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(malloc);
WRAP(calloc);
WRAP(realloc);
WRAP(aligned_alloc);
WRAP(free);
WRAP(mmap);
WRAP(munmap);
WRAP(fopen);
WRAP(pthread_create);

void *__wrap_malloc(size_t size) {
    return is_refused() ? NULL : noted(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size) {
    return is_refused() ? NULL : noted(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size) {
    if (is_refused()) return NULL;
    if (is_watching && block) replace(block, NULL);
    return noted(__real_realloc(block, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    return is_refused() ? NULL : noted(__real_aligned_alloc(alignment, size));
}

void __wrap_free(void *block) {
    if (is_watching && block) replace(block, NULL);
    __real_free(block);
}

void *__wrap_mmap(void *address, size_t size, int access, int flags, int file, off_t offset) {
    void *mapped =
        is_refused() ? MAP_FAILED : __real_mmap(address, size, access, flags, file, offset);
    if (mapped != MAP_FAILED) mapped_bytes += (int64_t)size;
    return mapped;
}

int __wrap_munmap(void *address, size_t size) {
    mapped_bytes -= (int64_t)size;
    return __real_munmap(address, size);
}

FILE *__wrap_fopen(const char *path, const char *mode) {
    return is_refused() ? NULL : __real_fopen(path, mode);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *argument) {
    return is_refused() ? EAGAIN : __real_pthread_create(thread, attributes, body, argument);
}
