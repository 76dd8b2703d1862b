/* Trains a small GPT on the bytes of a text file, and then writes more of that text. */
#define _GNU_SOURCE
#define PROGRAM "gpt"
#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "gpt_network.h"

static const char usage[] =
    "Usage: gpt [options] TEXT\n"
    "Trains a small character-level GPT on a text file with AdamW, and prints a sample.\n"
    "\n"
    "  --steps N      default 1000\n"
    "  --batch N      excerpts in each step (default 16)\n"
    "  --sample N     bytes to write (default 400)\n"
    "  --seed N       default 1\n"
    "  --device NAME  cpu, gpu, gpu:N or auto (default: MINITENSOR_DEVICE, or else cpu)\n"
    "  --help\n";

static const double PEAK_RATE = 0.003, TEMPERATURE = 0.7;

typedef struct {
    int64_t steps, batch, sample;
    mt_device device;
    mt_rng rng;
    const char *path;
    mt_tensor *text, *parameters[PARAMETERS];
} run;

static run read_options(int argc, char **argv) {
    static const struct option known[] = {{"steps", 1, NULL, 'n'},  {"batch", 1, NULL, 'b'},
                                          {"sample", 1, NULL, 'l'}, {"seed", 1, NULL, 's'},
                                          {"device", 1, NULL, 'd'}, {"help", 0, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
    run r = {.steps = 1000, .batch = 16, .sample = 400};
    int64_t seed = 1;
    const char *device = NULL;
    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        switch (option) {
        case 'n': r.steps = number("steps", optarg, 1); break;
        case 'b': r.batch = number("batch", optarg, 1); break;
        case 'l': r.sample = number("sample", optarg, 0); break;
        case 's': seed = number("seed", optarg, 0); break;
        case 'd': device = optarg; break;
        case 'h': fputs(usage, stdout), exit(0);
        default: fputs(usage, stderr), exit(2);
        }
    }
    if (argc - optind != 1) fputs(usage, stderr), exit(2);
    r.path = argv[optind];
    CHECK(device ? mt_device_parse(device, &r.device) : mt_device_default(&r.device));
    CHECK(mt_rng_seed(&r.rng, seed, 0));
    return r;
}

/* A byte order mark and carriage returns are no part of the text. */
static void read_text(run *r) {
    FILE *file = fopen(r->path, "rb");
    char *bytes = NULL;
    size_t capacity;
    const ssize_t size = file ? getdelim(&bytes, &capacity, '\0', file) : -1;
    if (!file || ferror(file)) die("cannot read %s: %s", r->path, strerror(errno));
    if (size > 0 && bytes[size - 1] == '\0')
        die("%s has a NUL byte; save it as UTF-8 text", r->path);
    fclose(file);
    int64_t count = 0;
    for (ssize_t i = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0; i < size; i++)
        if (bytes[i] != '\r' || bytes[i + 1] != '\n') bytes[count++] = bytes[i];
    if (count <= CONTEXT) die("%s must have over %d bytes of text", r->path, CONTEXT);
    mt_from_host(r->device, MT_UINT8, 1, &count, bytes, count, &r->text);
    free(bytes);
}

/* On random excerpts, each byte of which is the label of the one before. It gives the loss. */
static double step(run *r, mt_optimizer *optimizer) {
    mt_tensor *starts, *at, *inputs, *labels, *loss, *norm;
    double value = 0;
    const mt_scope scope = mt_scope_begin();
    mt_empty(r->device, MT_INT64, 2, (int64_t[]){r->batch, 1}, &starts);
    mt_random_integers(&r->rng, 0, mt_tensor_size(r->text) - CONTEXT, starts);
    mt_arange_int(r->device, MT_INT64, 0, 1, CONTEXT + 1, &at);
    mt_add(starts, at, &at);
    mt_take(r->text, at, 0, &at);
    mt_slice(at, 1, 0, CONTEXT, 1, &inputs);
    mt_slice(at, 1, 1, CONTEXT + 1, 1, &labels);
    mt_reshape(labels, 1, (int64_t[]){-1}, MT_COPY_IF_NEEDED, &labels);
    mt_cross_entropy(run_gpt(r->parameters, inputs, CONTEXT), labels, NULL, NULL, &loss);
    mt_backward(loss, NULL);
    mt_clip_gradient_norm(PARAMETERS, r->parameters, 1, &norm);
    mt_optimizer_step(optimizer);
    mt_optimizer_clear_gradients(optimizer);
    mt_item(loss, &value);
    CHECK(mt_scope_end(scope, NULL, NULL));
    return value;
}

static void train(run *r) {
    mt_optimizer *optimizer;
    mt_optimizer_options options;
    mt_optimizer_options_init(&options, sizeof options);
    options.kind = MT_OPTIMIZER_ADAMW, options.weight_decay = 0.1, options.beta2 = 0.99;
    CHECK(mt_optimizer_create(PARAMETERS, r->parameters, &options, &optimizer));
    for (int64_t done = 1; done <= r->steps; done++) {
        /* The rate rises through the first tenth of the run, and then falls to 0. */
        const double time = ((double)done - 0.5) / (double)r->steps;
        options.learning_rate = PEAK_RATE * fmin(10 * time, (1 - time) / 0.9);
        mt_optimizer_set_options(optimizer, &options);
        const double loss = step(r, optimizer);
        if (done == 1 || done % 100 == 0 || done == r->steps)
            fprintf(stderr, "step %" PRId64 "/%" PRId64 "  loss %.3f\n", done, r->steps, loss);
    }
    mt_optimizer_release(optimizer);
}

/* It goes on from the text's start. */
static void write_sample(run *r) {
    uint8_t window[CONTEXT];
    mt_tensor *x, *temperature;
    mt_slice(r->text, 0, 0, CONTEXT, 1, &x);
    CHECK(mt_to_host(x, window, sizeof window));
    fwrite(window, 1, sizeof window, stdout);
    for (int i = 0; i < PARAMETERS; i++)
        mt_set_requires_gradient(r->parameters[i], false);
    for (int64_t i = 0; i < r->sample; i++) {
        double next = 0;
        const mt_scope scope = mt_scope_begin();
        mt_from_host(r->device, MT_UINT8, 2, (int64_t[]){1, CONTEXT}, window, sizeof window, &x);
        mt_select(run_gpt(r->parameters, x, CONTEXT), 0, -1, &x);
        mt_scalar(x, TEMPERATURE, &temperature);
        mt_divide(x, temperature, &x);
        mt_softmax(x, 0, &x);
        mt_random_multinomial(&r->rng, x, 1, true, &x);
        mt_item(x, &next);
        CHECK(mt_scope_end(scope, NULL, NULL));
        memmove(window, window + 1, CONTEXT - 1);
        putchar(window[CONTEXT - 1] = (uint8_t)next);
    }
    putchar('\n');
}

int main(int argc, char **argv) {
    run r = read_options(argc, argv);
    const mt_scope scope = mt_scope_begin();
    read_text(&r);
    make_parameters(r.device, &r.rng, r.parameters);
    train(&r);
    write_sample(&r);
    CHECK(mt_scope_end(scope, NULL, NULL));
    return 0;
}
