/* Where NVIDIA's software is on this system. platform.h has the names of its files. */
#ifndef LIB_OS_NVIDIA_H
#define LIB_OS_NVIDIA_H

#include <stddef.h>

typedef void folder_visitor(void *context, const char *folder);

/* Visits the absolute folders that are searched after the system loader's own, best first. */
void each_nvidia_folder(folder_visitor *visit, void *context);

/* Writes the system loader's folders and those, for people. */
void describe_nvidia_folders(char *text, size_t size);

/* NVIDIA's libraries ask for optional ones by bare names, at any time. This keeps the working
 * directory out of that search, for the whole process. */
void stop_searching_working_directory(void);

/* Opens what cuDNN may later ask for by a bare name, where it could not find that by itself. The
 * paths are those of cuDNN and cuBLASLt. */
void preload_cudnn_companions(const char *cudnn, const char *cublas_lt);

/* Such as "580.65.06"; empty if not known. The driver has no call that gives them. */
typedef struct {
    char library[40], kernel_module[40];
} driver_versions;

driver_versions nvidia_driver_versions(const char *path);

const char *how_to_install_driver(void);

#endif
