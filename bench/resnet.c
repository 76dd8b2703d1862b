/* The example's network, for the benchmark to call. */
#include "examples/resnet_network.h"

#pragma GCC visibility push(default)
network *resnet_load(const char *path, const mt_tensor *images);
mt_status resnet_run(const network *n, mt_tensor *images, mt_tensor **logits);
void resnet_free(network *n);
#pragma GCC visibility pop

network *resnet_load(const char *path, const mt_tensor *images) {
    const int64_t *of = mt_tensor_shape(images);
    return network_load(path, mt_tensor_device(images), (shape){{of[0], of[1], of[2], of[3]}});
}

mt_status resnet_run(const network *n, mt_tensor *images, mt_tensor **logits) {
    *logits = network_run(n, images);
    return MT_OK;
}

void resnet_free(network *n) {
    network_free(n);
}
