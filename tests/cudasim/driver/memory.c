/* Device memory: pages that nothing can touch except while queued work has them open.
 *
 *     | guard | slack  block  slack | guard |
 *             '---- whole pages ----'
 *
 * The block lies as near the upper guard as its alignment lets it. Touching a guard faults at once;
 * writing to the slack is found when the work ends. */
#include "tests/cudasim/driver/driver.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 256, GUARD = 128 << 10, LARGE = 8 << 20, GARBAGE = 0xFF, SLACK = 0xA5 };
enum { MOST_FILLED = 256 << 20 }; /* tests of far offsets touch little of their gigabytes */
enum { RESERVATION = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE };

typedef struct allocation {
    sim_object object;
    unsigned char *pages;
    size_t pages_size;
    bool filled, open;
    struct allocation *next_open;
} allocation;

static allocation *open_allocations;

static size_t round_up(size_t size, size_t unit) {
    return (size + unit - 1) / unit * unit;
}

static allocation *find(CUcontext context, uintptr_t address) {
    allocation *found = sim_object_containing(SIM_ALLOCATION, address);
    return found && found->object.context == context ? found : NULL;
}

bool sim_memory_holds(CUcontext context, uintptr_t address, size_t size) {
    const allocation *found = find(context, address);
    return found && size <= found->object.begin + found->object.size - address;
}

static void protect(const allocation *block, int access) {
    if (mprotect(block->pages, block->pages_size, access)) sim_abort("mprotect failed");
}

/* Opens the context's allocation that holds the address, if there is one. */
bool sim_memory_open(CUcontext context, uintptr_t address) {
    allocation *block = find(context, address);
    if (!block) return false;
    if (block->open) return true;
    protect(block, PROT_READ | PROT_WRITE);
    block->open = true;
    block->next_open = open_allocations;
    open_allocations = block;

    /* Filled only now, so that a block that is never used costs the host nothing. */
    if (!block->filled) {
        unsigned char *begin = (unsigned char *)block->object.begin;
        unsigned char *end = begin + block->object.size;
        if (block->pages_size >= LARGE) madvise(block->pages, block->pages_size, MADV_HUGEPAGE);
        memset(block->pages, SLACK, (size_t)(begin - block->pages));
        memset(begin, GARBAGE, block->object.size < MOST_FILLED ? block->object.size : MOST_FILLED);
        memset(end, SLACK, (size_t)(block->pages + block->pages_size - end));
        block->filled = true;
    }
    return true;
}

static bool is_slack(const unsigned char *begin, const unsigned char *end) {
    if (begin == end) return true;
    return *begin == SLACK && memcmp(begin, begin + 1, (size_t)(end - begin - 1)) == 0;
}

/* Returns whether the slack around everything that was open is intact. */
bool sim_memory_close_all(void) {
    bool intact = true;
    for (allocation *block = open_allocations; block; block = block->next_open) {
        const unsigned char *begin = (unsigned char *)block->object.begin;
        intact = intact && is_slack(block->pages, begin) &&
                 is_slack(begin + block->object.size, block->pages + block->pages_size);
        protect(block, PROT_NONE);
        block->open = false;
    }
    open_allocations = NULL;
    return intact;
}

/* The addresses stay reserved, so that any later use of them faults. */
void sim_memory_unmap(sim_object *object) {
    const allocation *block = (allocation *)object;
    if (mmap(block->pages, block->pages_size, PROT_NONE, RESERVATION | MAP_FIXED, -1, 0) ==
        MAP_FAILED)
        sim_abort("mmap failed");
    object->context->memory_used -= round_up(object->size, ALIGNMENT);
}

CUresult cuMemAlloc_v2(CUdeviceptr *dptr, size_t bytesize) {
    SIM_ENTER(SIM_HEALTHY_CONTEXT);
    SIM_NOT_NULL(dptr);
    SIM_REQUIRE(bytesize, CUDA_ERROR_INVALID_VALUE, "the size is 0");
    SIM_TRY(sim_capture_check_unsafe());
    CUcontext context = sim_current();
    size_t available = (context->memory - context->memory_used) / ALIGNMENT * ALIGNMENT;
    if (bytesize > available) return CUDA_ERROR_OUT_OF_MEMORY;

    size_t aligned_size = round_up(bytesize, ALIGNMENT);
    size_t pages_size = round_up(bytesize, (size_t)sysconf(_SC_PAGESIZE));
    unsigned char *mapping = mmap(NULL, GUARD + pages_size + GUARD, PROT_NONE, RESERVATION, -1, 0);
    if (mapping == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;

    allocation *block = sim_object_create(SIM_ALLOCATION, sizeof *block);
    block->pages = mapping + GUARD;
    block->pages_size = pages_size;
    block->object.begin = (uintptr_t)(block->pages + pages_size - aligned_size);
    block->object.size = bytesize;
    context->memory_used += aligned_size;
    *dptr = block->object.begin;
    return CUDA_SUCCESS;
}

/* The real one "may" wait for queued work, so this one does not. */
CUresult cuMemFree_v2(CUdeviceptr dptr) {
    SIM_ENTER(SIM_HEALTHY_CONTEXT);
    sim_object *block = sim_object_at(SIM_ALLOCATION, (void *)dptr);
    SIM_REQUIRE(block, CUDA_ERROR_INVALID_VALUE, "no allocation starts at %#llx", dptr);
    SIM_TRY(sim_capture_check_unsafe());
    sim_object_destroy(block);
    return CUDA_SUCCESS;
}

CUresult cuMemGetInfo_v2(size_t *free, size_t *total) {
    SIM_ENTER(SIM_HEALTHY_CONTEXT);
    CUcontext context = sim_current();
    if (free) *free = context->memory - context->memory_used;
    if (total) *total = context->memory;
    return CUDA_SUCCESS;
}

/* Asking about a pointer that turns out to be foreign is not misuse. */
CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr) {
    SIM_ENTER(SIM_INITIALIZED);
    SIM_NOT_NULL(data);
    const sim_object *pinned = sim_object_containing(SIM_PINNED, ptr),
                     *block = pinned ? pinned : sim_object_containing(SIM_ALLOCATION, ptr);
    if (!block) return CUDA_ERROR_INVALID_VALUE;

    switch (attribute) {
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        *(unsigned *)data = pinned ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        break;
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)data = block->context->ordinal; break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        SIM_TRY(sim_check(SIM_HEALTHY_CONTEXT));
        if (!pinned && block->context != sim_current()) return CUDA_ERROR_INVALID_VALUE;
        *(CUdeviceptr *)data = ptr;
        break;
    default:
        sim_refuse("attribute %d is not simulated", attribute);
        return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}
