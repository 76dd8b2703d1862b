/* Loading a whole cuDNN that the driver can run, and saying plainly why a call to it failed. */
#include "lib/cuda/cudnn.h"

#include <limits.h>
#include <stdio.h>

#include "lib/cuda/cublas.h"
#include "lib/cuda/loader.h"
#include "lib/cuda/survey.h"
#include "lib/os/files.h"
#include "lib/os/nvidia.h"

#define OR_NAME_ONE "or name another in MINITENSOR_LIBCUDNN"
#define PART(name) NVIDIA_LIBRARY("cudnn_" name, "9")

enum { OLDEST_VERSION = 90100, FIRST_WITHOUT_VOLTA = 91100 };
enum { SUBLIBRARY_LOADING_FAILED = 1008 }; /* headers before 9.2 have no name for it */

cudnn_table cudnn;

static atomic_bool loaded;

static phrase text_of_version(const cudnn_table *table) {
    phrase result;
    snprintf(result.text, sizeof result.text, "%d.%d.%d", table->version / 10000,
             table->version / 100 % 100, table->version % 100);
    return result;
}

/* "cuDNN 9.19.0 (/usr/lib/libcudnn.so.9)" */
static error_message title(const cudnn_table *table) {
    error_message result;
    snprintf(result.text, sizeof result.text, "cuDNN %s (%.300s)", text_of_version(table).text,
             table->path);
    return result;
}

/* The main library only forwards to these. Left to itself, it prefers any version of them that is
 * on the loader's path, and if one is missing it aborts the process or quietly has no engines. */
static mt_status load_parts(const char *path) {
    static const char *const parts[] = {PART("graph"), PART("engines_precompiled"),
                                        PART("engines_runtime_compiled"), PART("heuristic")};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        error_message why;
        if (!library_preload(path, "", parts[i], &why))
            return fail(
                MT_ERR_UNAVAILABLE,
                "a part of cuDNN is missing or of another version (%s); it belongs beside %s, so "
                "reinstall cuDNN, " OR_NAME_ONE,
                why.text, path);
    }
    /* Only later versions have this one. If one of them lacks it, its first plan says so. */
    error_message ignored;
    library_preload(path, "", PART("engines_tensor_ir"), &ignored);
    return MT_OK;
}

/* Without cuBLASLt, cuDNN's heuristics abort the process. A process has one for each major version,
 * and cuBLAS has chosen first. Only if that brought none are cuDNN's own folders tried. */
static mt_status load_cublas_lt(const char *path, int cuda_major, const char **lt_path) {
    static const char *const folders[] = {"", CUBLAS_WHEEL_FOLDERS};
    phrase name, cure;
    error_message ignored;
    snprintf(name.text, sizeof name.text, NVIDIA_LIBRARY("cublasLt", "%d"), cuda_major);
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        if (library_preload(path, folders[i], name.text, &ignored)) break;
    snprintf(cure.text, sizeof cure.text,
             "cuDNN needs it, so install cuBLAS %d, or name its file in MINITENSOR_LIBCUBLAS",
             cuda_major);
    const library lt = {"cuBLASLt", NULL, (const char *[]){name.text, NULL}, &(symbol){NULL, NULL},
                        .cure = cure.text};
    return library_load(&lt, lt_path);
}

/* One file name serves CUDA 12 and 13, and asking which would load cuDNN's parts for good. But one
 * of them names the cuBLASLt that it wants. */
static bool may_be_for_cuda_12(const char *path) {
    static const char mark[] = NVIDIA_PREFIX("cublasLt") "1"; /* then 2 or 3 */
    char part[PATH_BYTES];
    snprintf(part, sizeof part, "%.*s" PART("engines_precompiled"), path_folder_length(path), path);
    int file;
    int64_t size = 0;
    void *bytes = open_to_read(part, &file, &size) == 0 ? pages_map(file, size) : NULL;
    if (file >= 0) descriptor_close(file);
    if (!bytes) return true;
    const char *found = memmem(bytes, size - 1, mark, strlen(mark));
    bool suits = !found || found[strlen(mark)] == '2';
    pages_unmap(bytes, size);
    return suits;
}

static mt_status load(int driver_version, cudnn_table *table) {
    int newest = driver_version > 0 ? driver_version / 1000 : INT_MAX;
    const int blas_major = blas_load_for_every_gpu(driver_version);
#define SYMBOL(name) {#name, &table->name},
    const symbol symbols[] = {EACH_CUDNN_FUNCTION(SYMBOL){NULL, NULL}};
    static const char *const names[] = {NVIDIA_LIBRARY("cudnn", "9"), NULL};
    const library libcudnn = {"cuDNN 9",
                              "MINITENSOR_LIBCUDNN",
                              names,
                              symbols,
                              "convolution on a GPU needs it: install cuDNN 9, or name its file in "
                              "MINITENSOR_LIBCUDNN" WHERE_TO_GET_CUDNN,
                              .suits = newest < 13 || blas_major == 12 ? may_be_for_cuda_12 : NULL};
    TRY(library_load(&libcudnn, &table->path));
    TRY(load_parts(table->path));
    table->version = (int)table->cudnnGetVersion();
    if (table->version < OLDEST_VERSION)
        return fail(MT_ERR_UNAVAILABLE, "%s is too old; install cuDNN 9.1 or later, " OR_NAME_ONE,
                    title(table).text);
    table->cuda = (int)table->cudnnGetCudartVersion();
    int cuda_major = table->cuda / 1000;
    if (cuda_major > newest)
        return fail(MT_ERR_UNAVAILABLE,
                    "%s is for CUDA %d, but the NVIDIA driver runs CUDA %d at most; update the "
                    "driver, or start again with a cuDNN for CUDA %d",
                    title(table).text, cuda_major, newest, newest);
    const char *lt_path;
    TRY(load_cublas_lt(table->path, cuda_major, &lt_path));
    preload_cudnn_companions(table->path, lt_path);
    return MT_OK;
}

/* `table` receives what was learnt, even on failure. Only a choice made for a driver is kept. */
static mt_status load_once(int driver_version, cudnn_table *table) {
    if (!loaded) {
        TRY(load(driver_version, table));
        if (driver_version == 0) return MT_OK;
        library_publish(&cudnn, table, sizeof cudnn, &loaded);
    }
    *table = cudnn;
    return MT_OK;
}

mt_status dnn_survey(int driver_version, library_report *report) {
    cudnn_table table = {.path = NULL};
    mt_status status = load_once(driver_version, &table);
    report->path = table.path;
    if (table.version > 0) report->version = text_of_version(&table);
    if (table.cuda > 0) report->cuda = text_of_cuda_version(table.cuda);
    return status;
}

mt_status dnn_load(const gpu *g) {
    cudnn_table table;
    TRY(load_once(driver.version, &table));
    if (g->capability >= 75 || cudnn.version < FIRST_WITHOUT_VOLTA) return MT_OK;
    return fail(MT_ERR_UNAVAILABLE,
                "%s has no code for %s, of compute capability %d.%d; start again with a cuDNN for "
                "CUDA 12 that is older than 9.11",
                title(&cudnn).text, mt_device_name(g->device), g->capability / 10,
                g->capability % 10);
}

mt_status dnn_fail_mismatched(const char *symptom) {
    return fail(MT_ERR_UNAVAILABLE,
                "the " PART("*") " files of %s are incomplete or of mixed versions (%s); "
                                 "reinstall cuDNN, take other copies out of " LIBRARY_PATH
                                 ", and start again",
                title(&cudnn).text, symptom);
}

/* cuDNN takes GPU memory for its handle and as it loads kernels, and a lack of it comes back under
 * any of these names. */
static bool may_be_memory(cudnnStatus_t status) {
    int category = CUDNN_STATUS_CATEGORY(status);
    return status == CUDNN_STATUS_NOT_INITIALIZED || category == CUDNN_STATUS_INTERNAL_ERROR ||
           category == CUDNN_STATUS_EXECUTION_FAILED;
}

mt_status dnn_check(const gpu *g, const char *function, cudnnStatus_t status) {
    if (status == CUDNN_STATUS_SUCCESS) return MT_OK;
    char detail[256] = "", what[400];
    cudnn.cudnnGetLastErrorString(detail, sizeof detail);
    snprintf(what, sizeof what, "%s gave %s%s%s", function, cudnn.cudnnGetErrorString(status),
             detail[0] ? ": " : "", detail);
    TRY(gpu_check_context(g));
    const char *name = mt_device_name(g->device);
    switch ((int)status) {
    case CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH:
    case SUBLIBRARY_LOADING_FAILED:
    case CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE: return dnn_fail_mismatched(what);
    case CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH:
    case CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER:
        return fail(MT_ERR_UNAVAILABLE,
                    "%s does not suit %s, of compute capability %d.%d with a driver for CUDA %s "
                    "(%s); start again with a cuDNN that supports both",
                    title(&cudnn).text, name, g->capability / 10, g->capability % 10,
                    text_of_cuda_version(driver.version).text, what);
    case CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED:
        return fail(MT_ERR_OUT_OF_MEMORY, "out of host memory for cuDNN (%s)", what);
    default: break;
    }
    size_t available, total;
    TRY(DRIVER(g, cuMemGetInfo_v2, &available, &total));
    if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
        (may_be_memory(status) && available < AMPLE_MEMORY))
        return fail(MT_ERR_OUT_OF_MEMORY,
                    "out of memory on %s for cuDNN itself: %s of %s are free (%s); release "
                    "tensors, or stop other programs that use this GPU",
                    name, text_of_bytes(available).text, text_of_bytes(total).text, what);
    return fail(MT_ERR_DEVICE,
                "%s failed on %s, which has %s free: %s; CUDNN_LOGLEVEL_DBG=2 with "
                "CUDNN_LOGDEST_DBG=stderr makes it say more",
                title(&cudnn).text, name, text_of_bytes(available).text, what);
}
