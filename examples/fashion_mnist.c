/* Trains a classifier on Fashion-MNIST, alone or under mpirun. It saves the weights, and reloads
 * them to classify. */
#define _GNU_SOURCE
#define PROGRAM "fashion_mnist"
#include <time.h>

#include "fashion_mnist_network.h"
#include "fashion_mnist_options.h"
#include "idx.h"
#include "ranks.h"

enum { BATCH = 128, SHOWN = 20 }; /* the batch is each rank's */
static const double PEAK_RATE = 0.003;

typedef struct {
    mt_tensor *images, *labels;
    int64_t count;
} image_set;

static void keep_part(mt_tensor **t, int64_t first, int64_t end, int64_t parts, mt_device device) {
    CHECK(mt_slice(*t, 0, first, end, parts, t));
    CHECK(mt_to_device(*t, device, t));
}

/* One of so many equal parts of a set. */
static image_set read_set(const settings *s, const char *images, const char *labels, int64_t part,
                          int64_t parts, mt_device device) {
    image_set set = {read_idx(s->data, images, 3), read_idx(s->data, labels, 1), s->limit};
    const int64_t *shape = mt_tensor_shape(set.images);
    if (shape[1] != SIDE || shape[2] != SIDE || shape[0] != mt_tensor_size(set.labels))
        die("%s in %s must be %d by %d pixels, with one label for each", images, s->data, SIDE,
            SIDE);
    const uint8_t *label = mt_tensor_data(set.labels);
    for (int64_t i = 0; i < shape[0]; i++)
        if (label[i] >= CLASSES)
            die("label %d is out of range in %s of %s", label[i], labels, s->data);
    if (shape[0] < set.count) set.count = shape[0];
    if (set.count < parts) die("there are fewer images than ranks");
    set.count /= parts;
    keep_part(&set.images, part, set.count * parts, parts, device);
    keep_part(&set.labels, part, set.count * parts, parts, device);
    return set;
}

static mt_tensor *batch_at(const mt_tensor *t, int64_t start, int64_t end) {
    mt_tensor *batch;
    CHECK(mt_slice(t, 0, start, start + BATCH < end ? start + BATCH : end, 1, &batch));
    return batch;
}

typedef struct {
    const settings *settings;
    mt_group *group;
    image_set set; /* this rank's part */
    network network;
    mt_optimizer *optimizer;
    char name[128]; /* of the run, so that it resumes no other's checkpoint */
} run;

/* Gives the loss, over all ranks. */
static double step(const run *r, const mt_tensor *chosen) {
    mt_tensor *images, *labels, *loss;
    double value = 0;
    const mt_scope scope = mt_scope_begin();
    mt_take(r->set.images, chosen, 0, &images);
    mt_take(r->set.labels, chosen, 0, &labels);
    mt_cross_entropy(network_run(&r->network, images, true), labels, NULL, NULL, &loss);
    mt_optimizer_clear_gradients(r->optimizer);
    mt_backward(loss, NULL);
    mt_group_average_gradients(r->group, TENSORS, r->network.tensors);
    mt_optimizer_step(r->optimizer);
    mt_group_all_reduce(r->group, 1, &loss, MT_GROUP_MEAN);
    mt_item(loss, &value);
    CHECK(mt_scope_end(scope, NULL, NULL));
    return value;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* A terminal sees the line change, and a log gets it at the end of each epoch. */
static void show_progress(const run *r, int64_t epoch, int64_t seen, double loss, double elapsed) {
    const int64_t epochs = r->settings->epochs, count = r->set.count;
    const bool is_live =
        isatty(STDOUT_FILENO) && mt_group_size(r->group) == 1; /* mpirun fakes one */
    if (seen < count && (!is_live || seen % (16 * BATCH) != 0)) return;
    const double rate = (double)seen / elapsed;
    const long left = lround((double)((epochs - epoch) * count - seen) / rate);
    printf("%sepoch %" PRId64 "/%" PRId64 " %3" PRId64
           "%%  loss %.4f  %.0f images/s  %ld:%02ld left%s",
           is_live ? "\r\033[K" : "", epoch + 1, epochs, 100 * seen / count, loss,
           rate * mt_group_size(r->group), left / 60, left % 60, seen < count ? "" : "\n");
    fflush(stdout);
}

/* One for each rank and epoch, so a checkpoint need hold none. Epoch -1 makes the weights. */
static mt_rng own_stream(const run *r, int64_t epoch) {
    mt_rng rng;
    const int64_t stream = (epoch + 1) * mt_group_size(r->group) + mt_group_rank(r->group);
    CHECK(mt_rng_seed(&rng, r->settings->seed, stream));
    return rng;
}

static void run_epoch(const run *r, int64_t epoch, mt_tensor *order) {
    mt_rng rng = own_stream(r, epoch);
    CHECK(mt_random_permutation(&rng, order));
    mt_optimizer_options options;
    CHECK(mt_optimizer_get_options(r->optimizer, &options, sizeof options));
    double total = 0, start = seconds();
    for (int64_t seen = 0; seen < r->set.count;) {
        const mt_scope scope = mt_scope_begin();
        mt_tensor *chosen = batch_at(order, seen, r->set.count);
        const double middle = (double)seen + (double)mt_tensor_size(chosen) / 2;
        /* The rate rises through the first tenth of the run, and then falls to 0. */
        const double time =
            ((double)epoch + middle / (double)r->set.count) / (double)r->settings->epochs;
        options.learning_rate = PEAK_RATE * fmin(10 * time, (1 - time) / 0.9);
        CHECK(mt_optimizer_set_options(r->optimizer, &options));
        seen += mt_tensor_size(chosen);
        total += step(r, chosen) * (double)mt_tensor_size(chosen);
        show_progress(r, epoch, seen, total / (double)seen, seconds() - start);
        CHECK(mt_scope_end(scope, NULL, NULL));
    }
    /* The running statistics are all that differs between ranks. */
    for (int at = 0; at < DENSE; at += ROUND)
        CHECK(mt_group_all_reduce(r->group, 2, r->network.tensors + at + MEAN, MT_GROUP_MEAN));
}

static mt_checkpoint state_of(const run *r) {
    return (mt_checkpoint){sizeof(mt_checkpoint), TENSORS,
                           network_names(),       r->network.tensors,
                           .optimizer_count = 1,  .optimizers = &r->optimizer};
}

static void save(const run *r, int64_t epochs) {
    char text[24];
    snprintf(text, sizeof text, "%" PRId64, epochs);
    const char *const keys[] = {"run", "epochs"}, *const values[] = {r->name, text};
    const mt_checkpoint state = state_of(r);
    CHECK(mt_checkpoint_save(r->settings->checkpoint, &state, 2, keys, values));
}

/* Gives the epochs that are done. */
static int64_t resume(const run *r) {
    const char *path = r->settings->checkpoint, *name = "something else", *key, *value;
    if (!path || access(path, F_OK) != 0) return 0;
    int64_t done = 0;
    mt_file *file;
    CHECK(mt_file_open(path, &file));
    mt_file_info info;
    CHECK(mt_file_inspect(file, &info, sizeof info));
    for (int64_t i = 0; i < info.metadata; i++) {
        CHECK(mt_file_metadata(file, i, &key, &value));
        if (strcmp(key, "run") == 0) name = value;
        if (strcmp(key, "epochs") == 0) done = strtoll(value, NULL, 10);
    }
    if (strcmp(name, r->name) != 0) die("%s is of %s, not of %s", path, name, r->name);
    const mt_checkpoint state = state_of(r);
    CHECK(mt_checkpoint_load(file, &state));
    mt_file_close(file);
    printf("Resuming from %s, after epoch %" PRId64 "\n", path, done);
    return done;
}

static void train(const settings *s, mt_group *group, mt_device device) {
    const int32_t rank = mt_group_rank(group), ranks = mt_group_size(group);
    if (rank == 0) check_writable(s->weights);
    if (rank == 0 && s->checkpoint) check_writable(s->checkpoint);
    run r = {s, group, .set = read_set(s, "train-images", "train-labels", rank, ranks, device)};
    snprintf(r.name, sizeof r.name, "the classifier on %d × %" PRId64 " images with seed %" PRId64,
             ranks, r.set.count, s->seed);
    mt_rng rng = own_stream(&r, -1);
    r.network = network_new(device, &rng);
    CHECK(mt_group_broadcast(group, TENSORS, r.network.tensors, 0));
    mt_optimizer_options options;
    CHECK(mt_optimizer_options_init(&options, sizeof options));
    options.kind = MT_OPTIMIZER_ADAM;
    /* It passes over the running statistics, which get no gradients. */
    CHECK(mt_optimizer_create(TENSORS, r.network.tensors, &options, &r.optimizer));
    mt_tensor *order;
    CHECK(mt_empty(device, MT_INT64, 1, &r.set.count, &order));

    const int64_t done = resume(&r);
    char state[64]; /* every host must see the file */
    snprintf(state, sizeof state, "%" PRId64 " epochs in its checkpoint", done);
    CHECK(mt_group_agree(group, 2, (const char *[]){r.name, state}));
    for (int64_t epoch = done; epoch < s->epochs; epoch++) {
        run_epoch(&r, epoch, order);
        if (rank == 0 && s->checkpoint) save(&r, epoch + 1);
    }
    if (rank == 0) network_save(&r.network, s->weights);
    printf("Saved %s\n", s->weights);
    mt_optimizer_release(r.optimizer);
}

static void classify(const settings *s, const image_set *set) {
    const network n = network_load(mt_tensor_device(set->images), s->weights);
    int64_t right = 0;
    for (int64_t at = 0; at < set->count; at += BATCH) {
        const mt_scope scope = mt_scope_begin();
        mt_tensor *images = batch_at(set->images, at, set->count),
                  *labels = batch_at(set->labels, at, set->count),
                  *logits = network_run(&n, images, false), *best;
        CHECK(mt_argmax(logits, 1, (int32_t[]){1}, false, &best));
        const int64_t count = mt_tensor_size(best);
        int64_t guesses[BATCH];
        uint8_t truths[BATCH];
        CHECK(mt_to_host(best, guesses, count * sizeof *guesses));
        CHECK(mt_to_host(labels, truths, count));
        if (at == 0) printf("First guesses, with any other truth in brackets:");
        for (int64_t i = 0; i < count; i++) {
            right += guesses[i] == truths[i];
            if (at + i < SHOWN) printf(" %" PRId64, guesses[i]);
            if (at + i < SHOWN && guesses[i] != truths[i]) printf("(%d)", truths[i]);
        }
        CHECK(mt_scope_end(scope, NULL, NULL));
    }
    printf("\nTest accuracy of %s: %.2f%% of %" PRId64 " images\n", s->weights,
           100 * (double)right / (double)set->count, set->count);
}

int main(int argc, char **argv) {
    const settings s = read_options(argc, argv);
    mt_group *group = join_ranks();
    mt_device device;
    char description[256];
    CHECK(mt_group_device(group, s.device, &device));
    CHECK(mt_device_describe(device, description, sizeof description));
    printf("Running on %s (%s)", mt_device_name(device), description);
    printf(mt_group_size(group) > 1 ? ", as rank 0 of %d\n" : "\n", mt_group_size(group));
    const mt_scope scope = mt_scope_begin(); /* it owns the images and the weights */
    const image_set test = read_set(&s, "t10k-images", "t10k-labels", 0, 1, device);
    if (!s.only_classifies) train(&s, group, device);
    if (mt_group_rank(group) == 0) classify(&s, &test);
    CHECK(mt_scope_end(scope, NULL, NULL));
    leave_ranks(group);
    return 0;
}
