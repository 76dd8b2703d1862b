/* NVIDIA's software on Linux. */
#include "lib/os/nvidia.h"

#include <stdio.h>

#include "kernels/common/shared.h"
#include "lib/os/paths.h"
#include "lib/os/system.h"

enum { PREFIXES = 3 };

/* NULL if it is unset or relative, or repeats an earlier one. */
static const char *prefix(int index) {
    const char *all[PREFIXES] = {trusted_variable("CUDA_HOME"), trusted_variable("CONDA_PREFIX"),
                                 "/usr/local/cuda"};
    if (!all[index] || !path_is_absolute(all[index])) return NULL;
    for (int i = 0; i < index; i++)
        if (all[i] && strcmp(all[i], all[index]) == 0) return NULL;
    return all[index];
}

void each_nvidia_folder(folder_visitor *visit, void *context) {
    for (int i = 0; i < 2 * PREFIXES; i++) {
        const char *top = prefix(i / 2);
        char folder[PATH_BYTES];
        if (top && snprintf(folder, PATH_BYTES, "%s/%s", top, i % 2 ? "lib" : "lib64") < PATH_BYTES)
            visit(context, folder);
    }
}

void describe_nvidia_folders(char *text, size_t size) {
    snprintf(text, size, "LD_LIBRARY_PATH, the system's folders");
    for (int i = 0; i < PREFIXES; i++) {
        const char *top = prefix(i);
        if (top) snprintf(text + strlen(text), size - strlen(text), ", %s/{lib64,lib}", top);
    }
}

/* Linux's loader leaves it out already. */
void stop_searching_working_directory(void) {}

/* Its run path leads to them. */
void preload_cudnn_companions(UNUSED const char *cudnn, UNUSED const char *cublas_lt) {}

/* The library's real name is like libcuda.so.580.65.06. */
driver_versions nvidia_driver_versions(const char *path) {
    driver_versions found = {"", ""};
    file_path file;
    const char *suffix = path_resolve(path, &file)
                             ? NULL
                             : strstr(file.text + path_folder_length(file.text), ".so.");
    if (suffix && strspn(suffix + 4, "0123456789") >= 3)
        snprintf(found.library, sizeof found.library, "%.32s", suffix + 4);
    FILE *module = fopen("/sys/module/nvidia/version", "re");
    if (!module) return found;
    if (fscanf(module, "%32s", found.kernel_module) != 1) *found.kernel_module = '\0';
    fclose(module);
    return found;
}

/* Under WSL the driver is Windows's, and installing Linux's breaks it. */
const char *how_to_install_driver(void) {
    return path_exists("/dev/dxg")
               ? "under WSL, update the Windows driver, and have /usr/lib/wsl/lib on the loader's "
                 "path"
               : "install NVIDIA's driver, or start the container with --gpus all";
}
