/* Classifies an image with a ResNet's published weights. */
#define _GNU_SOURCE
#include <getopt.h>
#include <inttypes.h>
#include <time.h>

#include "resnet_network.h"

#include "labels.h"
#include "picture.h"

static const char usage[] =
    "Usage: resnet [options] WEIGHTS.safetensors IMAGE\n"
    "Prints the five likeliest classes, and the time. WEIGHTS is a ResNet in the naming of\n"
    "torchvision and timm. IMAGE is a binary PPM or a uint8 .npy file, which is resized, cropped\n"
    "and normalised; or a floating-point .npy file of one image or a batch, which is used as it "
    "is.\n"
    "\n"
    "  --device NAME   cpu, gpu, gpu:N or auto (default: MINITENSOR_DEVICE, or else cpu)\n"
    "  --labels FILE   the classes' names, one on each line\n"
    "  --logits FILE   also save the logits there, as .npy\n"
    "  --repeats N     timed runs, after one to warm up (default 5)\n"
    "  --help\n";

enum { TOP = 5 };

typedef struct {
    const char *weights, *image, *labels, *logits;
    mt_device device;
    int64_t repeats;
} settings;

static void refuse(const char *problem) {
    fprintf(stderr, "resnet: %s; see --help\n", problem);
    exit(2);
}

static settings read_options(int argc, char **argv) {
    static const struct option known[] = {{"device", 1, NULL, 'd'}, {"labels", 1, NULL, 'l'},
                                          {"logits", 1, NULL, 'o'}, {"repeats", 1, NULL, 'r'},
                                          {"help", 0, NULL, 'h'},   {NULL, 0, NULL, 0}};
    settings s = {.repeats = 5};
    const char *device = NULL;
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (option) {
        case 'd': device = optarg; break;
        case 'l': s.labels = optarg; break;
        case 'o': s.logits = optarg; break;
        case 'r': s.repeats = number("repeats", optarg, 1); break;
        case 'h': fputs(usage, stdout), exit(0);
        default: refuse("bad options");
        }
    }
    if (argc - optind != 2) refuse("it takes a file of weights and an image");
    s.weights = argv[optind];
    s.image = argv[optind + 1];
    CHECK(device ? mt_device_parse(device, &s.device) : mt_device_default(&s.device));
    return s;
}

static double milliseconds(mt_device device) {
    struct timespec now;
    CHECK(mt_synchronize(device));
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

static void print_classes(const mt_tensor *logits, const char **labels) {
    const int64_t images = mt_tensor_shape(logits)[0], classes = mt_tensor_shape(logits)[1],
                  top = classes < TOP ? classes : TOP;
    mt_tensor *softmax, *order;
    const mt_scope scope = mt_scope_begin();
    mt_softmax(logits, -1, &softmax);
    mt_to_device(softmax, MT_CPU, &softmax);
    CHECK(mt_argtopk(softmax, top, -1, true, &order));
    const float *chances = mt_tensor_data(softmax);
    const int64_t *best = mt_tensor_data(order);
    for (int64_t image = 0; image < images; image++, chances += classes) {
        if (images > 1) printf("image %" PRId64 "\n", image);
        for (int rank = 0; rank < top; rank++, best++) {
            printf("%6.2f%%  class %" PRId64, 100 * chances[*best], *best);
            if (labels) printf("  %s", labels[*best]);
            printf("\n");
        }
    }
    CHECK(mt_scope_end(scope, NULL, NULL));
}

int main(int argc, char **argv) {
    const settings s = read_options(argc, argv);
    char *text = s.labels ? read_text(s.labels) : NULL;
    const mt_scope scope = mt_scope_begin();
    mt_tensor *images = read_images(s.image, USUAL_SIDE);
    int64_t shape[4] = {1};
    int32_t ndim = mt_tensor_ndim(images);
    memcpy(shape + 4 - ndim, mt_tensor_shape(images), ndim * sizeof *shape);
    mt_reshape(images, 4, shape, MT_COPY_IF_NEEDED, &images);
    mt_to_device(images, s.device, &images);
    images = result_of(scope, images);

    double start = milliseconds(s.device);
    mt_graph *network = network_load(s.weights, images);
    double loaded = milliseconds(s.device);
    mt_tensor *logits, *again;
    CHECK(mt_graph_run(network, 1, &images, 1, &logits));
    double warm = milliseconds(s.device);
    const char **labels = text ? split_labels(s.labels, text, mt_tensor_shape(logits)[1]) : NULL;
    for (int64_t i = 0; i < s.repeats; i++) {
        CHECK(mt_graph_run(network, 1, &images, 1, &again));
        mt_release(again);
    }
    double each = (milliseconds(s.device) - warm) / (double)s.repeats;

    print_classes(logits, labels);
    free(labels);
    free(text);
    char description[256];
    CHECK(mt_device_describe(s.device, description, sizeof description));
    printf("%.1f ms a run on %s (%s); loading took %.0f ms, and the first run %.1f ms\n", each,
           mt_device_name(s.device), description, loaded - start, warm - loaded);
    if (s.logits) CHECK(mt_save_npy(s.logits, logits));
    mt_release(logits);
    mt_release(images);
    mt_graph_release(network);
    return 0;
}
