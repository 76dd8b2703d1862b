/* The real cuDNN, which plans for cards that files describe. The build says where both are. */
#include "tests/cudasim/cudnn/proxy.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static sim_real_cudnn real;

static void *find(void *library, const char *name) {
    void *function = library ? dlsym(library, name) : NULL;
    if (!function) sim_abort("cannot load the real cuDNN: %s", dlerror());
    return function;
}

/* It offers the engines that it compiles only if there is a driver, and the toolkit's stub will do.
 */
static void load(void) {
    if (sim_setting("CUDASIM_CUDNN_COMPILES", 0) && !dlopen(STUB_DRIVER, RTLD_NOW))
        sim_abort("cannot load the toolkit's stub of the driver: %s", dlerror());
    void *library = dlopen(REAL_CUDNN, RTLD_NOW | RTLD_LOCAL);
#define FIND(name) real.name = (__typeof__(real.name))find(library, #name);
    SIM_EACH_REAL_FUNCTION(FIND)
}

const sim_real_cudnn *sim_real(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    return &real;
}

/* Stands in for a handle, which cannot be made without a GPU. */
cudnnStatus_t sim_real_describe_device(cudnnBackendDescriptor_t described,
                                       cudnnBackendAttributeName_t attribute) {
    static struct {
        int capability; /* it serves from there to the next */
        const char *path;
        cudnnBackendDescriptor_t device;
    } cards[] = {{90, .path = CUDNN_DEVICES "/cudnn_device_h100.json"},
                 {80, .path = CUDNN_DEVICES "/cudnn_device_a100.json"},
                 {0, .path = CUDNN_DEVICES "/cudnn_device_rtx2070.json"}};
    __typeof__(*cards) *card = cards;
    while (sim_current()->capability < card->capability)
        card++;
    if (!card->device) {
        char json[4096] = "";
        FILE *file = fopen(card->path, "r");
        if (!file) sim_abort("cannot open %s", card->path);
        int64_t length = (int64_t)fread(json, 1, sizeof json - 1, file);
        fclose(file);
        cudnnBackendDescriptor_t fresh;
        SIM_TRY(
            sim_real()->cudnnBackendCreateDescriptor(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &fresh));
        SIM_TRY(real.cudnnBackendSetAttribute(fresh, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                              CUDNN_TYPE_CHAR, length, json));
        cudnnStatus_t status = real.cudnnBackendFinalize(fresh);
        if (CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_BAD_PARAM)
            sim_abort("this cuDNN wants other fields in %s", card->path);
        SIM_TRY(status);
        card->device = fresh;
    }
    return real.cudnnBackendSetAttribute(described, attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                         &card->device);
}

size_t cudnnGetVersion(void) {
    return sim_setting("CUDASIM_CUDNN_VERSION", (int)sim_real()->cudnnGetVersion());
}

size_t cudnnGetCudartVersion(void) {
    return sim_setting("CUDASIM_CUDNN_CUDART", (int)sim_real()->cudnnGetCudartVersion());
}

const char *cudnnGetErrorString(cudnnStatus_t status) {
    return sim_real()->cudnnGetErrorString(status);
}

void cudnnGetLastErrorString(char *message, size_t max_size) {
    sim_real()->cudnnGetLastErrorString(message, max_size);
}
