/* Linux's types and names. */
#ifndef LIB_OS_LINUX_PLATFORM_H
#define LIB_OS_LINUX_PLATFORM_H

#include <pthread.h>

#define EXPORTED __attribute__((visibility("default")))

/* Assembly that is to be placed with the constants. */
#define READ_ONLY_SECTION(text) ".pushsection .rodata\n" text "\n.popsection"

typedef pthread_t os_thread;
typedef pthread_mutex_t os_mutex;
typedef pthread_cond_t os_condition;
typedef pthread_rwlock_t os_rwlock;

/* A mutex that spins briefly before it sleeps. */
#define SPINNING_MUTEX PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP

#define SEPARATORS "/"

typedef struct {
    int folder;
    char name[256];          /* in the folder, where symbolic links end */
    char temporary_name[64]; /* "" while the new file has none */
} replacement_names;
#define NO_REPLACEMENT_NAMES                                                                       \
    { .folder = -1 }

#define LIBRARY_PREFIX "lib"
#define NVIDIA_DRIVER "libcuda.so.1"
#define NVIDIA_PREFIX(stem) "lib" stem ".so."
#define NVIDIA_LIBRARY(stem, major) NVIDIA_PREFIX(stem) major
#define NVIDIA_MAKES_NCCL 1
#define GPU_MEMORY_SPILLS 0

/* Where NVIDIA's wheels have cuBLASLt, from the folder of their cuDNN. */
#define CUBLAS_WHEEL_FOLDERS "../../cu13/lib/", "../../cublas/lib/"

#endif
