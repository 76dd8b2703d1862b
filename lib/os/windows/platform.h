/* Windows's types and names. It leaves <windows.h>, and its many macros, to this folder. */
#ifndef LIB_OS_WINDOWS_PLATFORM_H
#define LIB_OS_WINDOWS_PLATFORM_H

#include <stdbool.h>
#include <stddef.h>

#define EXPORTED __declspec(dllexport)

/* Assembly that is to be placed with the constants. */
#define READ_ONLY_SECTION(text) ".section .rdata, \"dr\"\n" text "\n.text"

typedef struct thread_record *os_thread;

typedef struct {
    void *state; /* an SRWLOCK */
} os_mutex;

typedef struct {
    void *state; /* a CONDITION_VARIABLE */
} os_condition;

typedef struct {
    os_mutex mutex;
    os_condition released;
    int holders; /* the readers, or -1 for a writer */
} os_rwlock;

/* Every SRWLOCK spins briefly before it sleeps. */
#define SPINNING_MUTEX                                                                             \
    { NULL }

#define SEPARATORS "\\/"

typedef struct {
    wchar_t *target;   /* where symbolic links end */
    bool is_temporary; /* the open file has not taken that name yet */
} replacement_names;
#define NO_REPLACEMENT_NAMES                                                                       \
    { .target = NULL }

#define LIBRARY_PREFIX ""
#define NVIDIA_DRIVER "nvcuda.dll"
#define NVIDIA_PREFIX(stem) stem "64_"
#define NVIDIA_LIBRARY(stem, major) NVIDIA_PREFIX(stem) major ".dll"
#define NVIDIA_MAKES_NCCL 0
#define GPU_MEMORY_SPILLS 1 /* a full GPU's driver gives slow host memory, instead of failing */

/* Where NVIDIA's wheels have cuBLASLt, from the folder of their cuDNN. */
#define CUBLAS_WHEEL_FOLDERS "../../cu13/bin/x86_64/", "../../cublas/bin/"

/* The C library has all else that we use of glibc's. */
void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size);

#endif
