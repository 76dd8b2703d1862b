/* Modules and launches. Whatever the image, a module's kernels are those linked in here. */
#include "tests/cudasim/driver/driver.h"
#include "tests/cudasim/kernel/kernel.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PARAMETER_ALIGNMENT = _Alignof(max_align_t) };

struct CUfunc_st {
    const sim_kernel *kernel;
};

struct CUmod_st {
    sim_object object;
    int architecture;
    struct CUfunc_st functions[];
};

typedef struct {
    sim_work work;
    CUfunction function;
    sim_dimensions grid, block;
    size_t offsets[SIM_MAX_PARAMETERS]; /* of the parameters in `values` */
    size_t word_count;
    _Alignas(PARAMETER_ALIGNMENT) uintptr_t values[];
} launch;

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    SIM_ENTER(SIM_HEALTHY_CONTEXT);
    SIM_NOT_NULL(module);
    SIM_NOT_NULL(image);
    int architecture;
    SIM_TRY(sim_fatbin_select(image, sim_current()->capability, &architecture));

    size_t size = sizeof(struct CUmod_st) + sim_kernel_count * sizeof(struct CUfunc_st);
    CUmodule loaded = sim_object_create(SIM_MODULE, size);
    loaded->architecture = architecture;
    for (size_t i = 0; i < sim_kernel_count; i++)
        loaded->functions[i].kernel = &sim_kernels[i];
    *module = loaded;
    return CUDA_SUCCESS;
}

static CUresult check_module(CUmodule module) {
    const sim_object *object = sim_object_at(SIM_MODULE, module);
    SIM_REQUIRE(object && object->context == sim_current(), CUDA_ERROR_INVALID_HANDLE,
                "the module is not loaded in the current context");
    return CUDA_SUCCESS;
}

static CUmodule module_of(CUfunction function) {
    CUmodule module = sim_object_containing(SIM_MODULE, (uintptr_t)function);
    return module && function >= module->functions ? module : NULL;
}

CUresult cuModuleUnload(CUmodule hmod) {
    SIM_ENTER(SIM_HEALTHY_CONTEXT);
    SIM_TRY(check_module(hmod));
    SIM_TRY(sim_capture_check_unsafe());
    sim_object_destroy(&hmod->object);
    return CUDA_SUCCESS;
}

static int compare_with_name(const void *name, const void *kernel) {
    return strcmp(name, ((const sim_kernel *)kernel)->name);
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
    SIM_ENTER(SIM_HEALTHY_CONTEXT);
    SIM_NOT_NULL(hfunc);
    SIM_NOT_NULL(name);
    SIM_TRY(check_module(hmod));
    const sim_kernel *kernel =
        bsearch(name, sim_kernels, sim_kernel_count, sizeof *sim_kernels, compare_with_name);
    SIM_REQUIRE(kernel, CUDA_ERROR_NOT_FOUND, "no kernel is called %s", name);
    *hfunc = &hmod->functions[kernel - sim_kernels];
    return CUDA_SUCCESS;
}

static int thread_limit(const sim_kernel *kernel) {
    int by_registers = sim_setting("CUDASIM_MAX_THREADS", SIM_MAX_THREADS);
    return by_registers < kernel->launch_bound ? by_registers : kernel->launch_bound;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
    SIM_ENTER(SIM_HEALTHY_CONTEXT);
    SIM_NOT_NULL(pi);
    CUmodule module = module_of(hfunc);
    SIM_TRY(check_module(module));
    switch (attrib) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *pi = thread_limit(hfunc->kernel); break;
    case CU_FUNC_ATTRIBUTE_PTX_VERSION: *pi = module->architecture; break;
    default: sim_refuse("attribute %d is not simulated", attrib); return CUDA_ERROR_INVALID_VALUE;
    }
    return CUDA_SUCCESS;
}

static bool within(sim_dimensions size, unsigned x, unsigned y, unsigned z) {
    return size.x && size.y && size.z && size.x <= x && size.y <= y && size.z <= z;
}

static CUresult check_shape(const sim_kernel *kernel, sim_dimensions grid, sim_dimensions block) {
    SIM_REQUIRE(within(grid, INT32_MAX, UINT16_MAX, UINT16_MAX), CUDA_ERROR_INVALID_VALUE,
                "%s: a grid cannot be (%u, %u, %u)", kernel->name, grid.x, grid.y, grid.z);
    SIM_REQUIRE(within(block, SIM_MAX_THREADS, SIM_MAX_THREADS, 64), CUDA_ERROR_INVALID_VALUE,
                "%s: a block cannot be (%u, %u, %u)", kernel->name, block.x, block.y, block.z);
    int threads = (int)(block.x * block.y * block.z);
    SIM_REQUIRE(threads <= kernel->launch_bound, CUDA_ERROR_INVALID_VALUE,
                "%s: %d threads exceed its bound of %d", kernel->name, threads,
                kernel->launch_bound);
    SIM_REQUIRE(threads <= thread_limit(kernel), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
                "%s: there are registers for %d threads, not %d", kernel->name,
                thread_limit(kernel), threads);
    return CUDA_SUCCESS;
}

static void run_launch(sim_work *work) {
    launch *job = (launch *)work;
    if (!module_of(job->function))
        sim_fault(CUDA_ERROR_LAUNCH_FAILED, "ran after its module was unloaded");
    /* Memory also opens when first touched, but through a signal, which would stop a debugger. */
    for (size_t i = 0; i < job->word_count; i++)
        sim_memory_open(work->stream->object.context, job->values[i]);
    void *parameters[SIM_MAX_PARAMETERS];
    for (int i = 0; i < SIM_MAX_PARAMETERS; i++)
        parameters[i] = job->values + job->offsets[i];
    sim_run_grid(job->function->kernel, job->grid, job->block, parameters);
}

bool sim_is_launch(const sim_work *work) {
    return work->run == run_launch;
}

static size_t padded_words(size_t size) {
    size_t padded = (size + PARAMETER_ALIGNMENT - 1) / PARAMETER_ALIGNMENT * PARAMETER_ALIGNMENT;
    return padded / sizeof(uintptr_t);
}

/* A device cannot reach the host's ordinary memory, but kernels compiled for the host can. So a
 * word that points there is moved to where nothing is mapped. Heaps and stacks lie higher than any
 * count or stride. A small field may share a word with the remains of a pointer, so only the sixth
 * byte changes, which is then padding. */
static uintptr_t without_host_address(uintptr_t word) {
    if (word >> 46 == 0 || word >> 48 != 0 || sim_object_containing(SIM_ALLOCATION, word) ||
        sim_object_containing(SIM_PINNED, word))
        return word;
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    unsigned char resident;
    bool is_mapped = mincore((void *)(word - word % page), 1, &resident) == 0;
    return is_mapped ? UINT64_C(0x44) << 40 | word % (UINT64_C(1) << 40) : word;
}

/* The parameters are copied now: the caller may reuse them as soon as the launch returns. */
static launch *create_launch(CUfunction function, void *const *parameters) {
    const sim_kernel *kernel = function->kernel;
    size_t words = 0;
    for (int i = 0; i < kernel->parameter_count; i++)
        words += padded_words(kernel->parameter_sizes[i]);
    const size_t bytes = sizeof(launch) + words * sizeof(uintptr_t);
    launch *job = sim_allocate(bytes);
    job->work = (sim_work){.name = kernel->name, .size = bytes, .run = run_launch};
    job->function = function;
    for (int i = 0; i < kernel->parameter_count; i++) {
        size_t size = kernel->parameter_sizes[i];
        job->offsets[i] = job->word_count;
        memcpy(job->values + job->word_count, parameters[i], size);
        job->word_count += padded_words(size);
    }
    for (size_t i = 0; i < job->word_count; i++)
        job->values[i] = without_host_address(job->values[i]);
    return job;
}

CUresult sim_launch_create(const CUDA_KERNEL_NODE_PARAMS_v2 *call, sim_work **work) {
    const sim_dimensions grid = {call->gridDimX, call->gridDimY, call->gridDimZ},
                         block = {call->blockDimX, call->blockDimY, call->blockDimZ};
    SIM_TRY(check_module(module_of(call->func)));
    const sim_kernel *kernel = call->func->kernel;
    SIM_TRY(check_shape(kernel, grid, block));
    SIM_REQUIRE(call->sharedMemBytes <= SIM_SHARED_BYTES, CUDA_ERROR_INVALID_VALUE,
                "a block cannot have %u bytes of shared memory", call->sharedMemBytes);
    SIM_REQUIRE(!call->extra, CUDA_ERROR_INVALID_VALUE, "parameters in `extra` are not simulated");
    for (int i = 0; i < kernel->parameter_count; i++)
        SIM_REQUIRE(call->kernelParams && call->kernelParams[i], CUDA_ERROR_INVALID_VALUE,
                    "%s: parameter %d is missing", kernel->name, i);

    launch *job = create_launch(call->func, call->kernelParams);
    job->grid = grid;
    job->block = block;
    *work = &job->work;
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra) {
    SIM_ENTER(SIM_HEALTHY_CONTEXT);
    SIM_TRY(sim_stream_use(&hStream));
    const CUDA_KERNEL_NODE_PARAMS_v2 call = {
        f,         gridDimX,  gridDimY,       gridDimZ,     blockDimX,
        blockDimY, blockDimZ, sharedMemBytes, kernelParams, .extra = extra};
    sim_work *work;
    const CUresult status = sim_launch_create(&call, &work);
    if (status) return sim_capture_invalidate(hStream, status);
    sim_enqueue(hStream, work);
    return CUDA_SUCCESS;
}
