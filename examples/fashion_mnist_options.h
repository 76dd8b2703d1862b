/* The classifier's command line. */
#ifndef FASHION_MNIST_OPTIONS_H
#define FASHION_MNIST_OPTIONS_H

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

static const char usage[] =
    "Usage: [mpirun -np N] fashion_mnist [options]\n"
    "Trains a small convolutional network with Adam, and saves its weights. Then it reloads them,\n"
    "and classifies the test images.\n"
    "\n"
    "  --data FOLDER      IDX files, gzipped or not, of Fashion-MNIST or MNIST\n"
    "                     (default /usr/share/datasets/fashion-mnist)\n"
    "  --weights FILE     default fashion_mnist.safetensors\n"
    "  --checkpoint FILE  saved each epoch, and resumed\n"
    "  --classify         do not train: use the weights that are there\n"
    "  --epochs N         default 3\n"
    "  --limit N          use only so many images of each set\n"
    "  --seed N           default 1\n"
    "  --device NAME      cpu, gpu, gpu:N or auto (default: MINITENSOR_DEVICE, or else cpu)\n"
    "  --help\n";

typedef struct {
    const char *data, *weights, *checkpoint, *device;
    int64_t epochs, limit, seed;
    bool only_classifies;
} settings;

static settings read_options(int argc, char **argv) {
    static const struct option known[] = {{"data", 1, NULL, 'f'},       {"weights", 1, NULL, 'w'},
                                          {"classify", 0, NULL, 'c'},   {"epochs", 1, NULL, 'e'},
                                          {"limit", 1, NULL, 'l'},      {"seed", 1, NULL, 's'},
                                          {"checkpoint", 1, NULL, 'k'}, {"device", 1, NULL, 'd'},
                                          {"help", 0, NULL, 'h'},       {NULL, 0, NULL, 0}};
    settings s = {"/usr/share/datasets/fashion-mnist", "fashion_mnist.safetensors", .epochs = 3,
                  .limit = INT64_MAX, .seed = 1};
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (option) {
        case 'f': s.data = optarg; break;
        case 'w': s.weights = optarg; break;
        case 'k': s.checkpoint = optarg; break;
        case 'c': s.only_classifies = true; break;
        case 'e': s.epochs = number("epochs", optarg, 1); break;
        case 'l': s.limit = number("limit", optarg, 1); break;
        case 's': s.seed = number("seed", optarg, 0); break;
        case 'd': s.device = optarg; break;
        case 'h': fputs(usage, stdout), exit(0);
        default: fputs(usage, stderr), exit(2);
        }
    }
    if (optind < argc) fputs(usage, stderr), exit(2);
    if (s.checkpoint && strcmp(s.checkpoint, s.weights) == 0)
        fputs(PROGRAM ": --checkpoint and --weights must be different files\n", stderr), exit(2);
    return s;
}

/* At the start, so that no training is lost to a bad name. */
static void check_writable(const char *path) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    struct stat facts;
    const bool exists = stat(path, &facts) == 0;
    if (!*path || (exists && !S_ISREG(facts.st_mode)))
        die("\"%s\" cannot name a file of weights", path);
    if ((exists && access(path, W_OK) != 0) || access(dirname(folder), W_OK) != 0)
        die("cannot write %s: %s", path, strerror(errno));
}

#endif
