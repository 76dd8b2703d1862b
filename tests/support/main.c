/* The test runner. */
#include <unistd.h>

#include "lib/cpu/features.h"
#include "tests/cudasim/cudasim.h"
#include "tests/support/processes.h"
#include "tests/support/system.h"
#include "tests/support/tensors.h"

enum { MOST = 1024 };

static const char usage[] =
    "minitensor_tests [--on TARGET]... [--skip WORD]... [--jobs N] [--timeout SECONDS] [WORD]...\n"
    "A target is an instruction set, cpu for the best of them, sim or gpu; or sim75 or sim80,\n"
    "which run the convolutions on simulated cards of those compute capabilities. The default is\n"
    "every instruction set that this machine has, and sim. A word selects the tests that have it\n"
    "in their name or their file's.\n";

typedef struct {
    const char *file, *name;
    test_scope scope;
    void (*run)(void);
} test;

typedef struct {
    const char *items[MOST];
    int count;
} words;

mt_device device = MT_CPU;

static test tests[MOST];
static int test_count;

void register_test(const char *file, const char *name, test_scope scope, void (*run)(void)) {
    CHECK(test_count < MOST);
    if (can_fork || !(scope & FORKS)) tests[test_count++] = (test){file, name, scope & ~FORKS, run};
}

void skip_test(const char *why) {
    fprintf(stderr, "%s\n", why);
    _exit(SKIPPED);
}

static void add(words *list, const char *word) {
    CHECK(list->count < MOST);
    list->items[list->count++] = word;
}

static bool matches(const test *t, const words *list) {
    for (int i = 0; i < list->count; i++)
        if (strstr(t->name, list->items[i]) || strstr(t->file, list->items[i])) return true;
    return false;
}

static bool is_sim(const char *target) {
    return strncmp(target, "sim", 3) == 0;
}

static bool is_gpu(const char *target) {
    return is_sim(target) || strcmp(target, "gpu") == 0;
}

static bool is_older_card(const char *target) {
    return strcmp(target, "sim75") == 0 || strcmp(target, "sim80") == 0;
}

static bool applies(const test *t, const char *target, bool is_first) {
    const test_scope scope = t->scope;
    if (!is_gpu(target))
        return scope == EVERY_DEVICE || scope == EVERY_ISA || (scope == ONCE && is_first);
    if (is_older_card(target) && !matches(t, &(words){{"conv"}, 1})) return false;
    return scope == EVERY_DEVICE || scope == EVERY_GPU ||
           (scope == SIMULATED_GPU && is_sim(target));
}

static void set_up(const char *target) {
    const char *ours[] = {"MINITENSOR_DEVICE",
                          "MINITENSOR_CPU_ISA",
                          "MINITENSOR_CPU_EXTENSIONS",
                          "MINITENSOR_MEMORY_LIMIT",
                          "MINITENSOR_MIN_MULTIPROCESSORS",
                          "MINITENSOR_LOG",
                          "MINITENSOR_PROFILE",
                          "OMP_NUM_THREADS"};
    for (int i = 0; i < COUNT(ours); i++)
        unsetenv(ours[i]);
    setenv("MINITENSOR_NUM_THREADS", "3", 1); /* threaded on any machine, and unevenly */
    if (is_gpu(target))
        device = MT_GPU(0);
    else
        setenv("MINITENSOR_CPU_ISA", target, 1);
    if (strcmp(target, "gpu") == 0) return;
    if (is_older_card(target)) setenv("CUDASIM_DEVICES", target[3] == '7' ? "cc=7.5" : "cc=8.0", 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
    setenv("MINITENSOR_LIBCUDA", "/no/such/libcuda.so.1", 1);
#if defined(CUDASIM_DRIVER)
    if (is_gpu(target)) setenv("MINITENSOR_LIBCUDA", CUDASIM_DRIVER, 1);
    setenv("MINITENSOR_LIBCUBLAS", CUDASIM_CUBLAS, 1);
#endif
#if defined(CUDASIM_CUDNN)
    setenv("MINITENSOR_LIBCUDNN", CUDASIM_CUDNN, 1);
#endif
#if defined(CUDASIM_NCCL)
    setenv("MINITENSOR_LIBNCCL", CUDASIM_NCCL, 1);
#endif
}

/* Without a real cuDNN there is no proxy. Convolution's tests need it, bar the plain kernel's. */
static bool can_run(const test *t, const char *target) {
#if defined(CUDASIM_CUDNN)
    (void)t, (void)target;
    return true;
#else
    const bool convolves = strstr(t->file, "conv") || strstr(t->name, "convolution");
    return !is_sim(target) || !convolves || strstr(t->name, "plain_kernel");
#endif
}

static bool is_simulated;

void end_test(void) {
    release_all();
    note("after the test");
    mt_memory_info info;
    if (mt_memory_stats(MT_CPU, &info, sizeof info) == MT_OK) EQUAL(info.in_use, 0);
    if (mt_memory_stats(device, &info, sizeof info) == MT_OK) EQUAL(info.in_use, 0);
    OK(mt_shutdown());
    if (is_simulated) {
        EQUAL(SIM(cudasim_refusals)(), 0);
        EQUAL(SIM(cudasim_live)() + SIM(cudasim_abandoned)(), 0);
    }
    exit(0);
}

static void run_in_this_process(const void *which, const char *target) {
    is_simulated = is_sim(target);
    set_up(target);
    ((const test *)which)->run();
    end_test();
}

static void add_default_targets(words *targets) {
    cpu_features features = cpu_detect();
    for (int i = 0; features.isas[i].kernels; i++)
        add(targets, features.isas[i].kernels->name);
#if defined(CUDASIM_DRIVER)
    add(targets, "sim");
#endif
}

static int positive(const char *option, const char *text) {
    char *end;
    const long value = strtol(text, &end, 10);
    if (*end || value < 1 || value > INT32_MAX) FAIL("%s is %s, but must be above 0", option, text);
    return (int)value;
}

int main(int argc, char **argv) {
    static words targets, selected, left_out;
    static processes pool = {.jobs = 1, .timeout = 1200, .body = run_in_this_process};
    for (int i = 1; i < argc; i++) {
        const char *word = argv[i];
        if (word[0] == '-' && ++i == argc) return fputs(usage, stderr), 2;
        if (strcmp(word, "--on") == 0)
            add(&targets, argv[i]);
        else if (strcmp(word, "--skip") == 0)
            add(&left_out, argv[i]);
        else if (strcmp(word, "--jobs") == 0)
            pool.jobs = positive(word, argv[i]);
        else if (strcmp(word, "--timeout") == 0)
            pool.timeout = positive(word, argv[i]);
        else if (word[0] != '-')
            add(&selected, word);
        else
            FAIL("%s is not an option", word);
    }
    if (targets.count == 0) add_default_targets(&targets);

    for (int i = 0; i < targets.count; i++) {
        const char *target = targets.items[i];
        if (strcmp(target, "cpu") == 0) target = cpu_detect().isas->kernels->name;
        const int before = pool.passed;
        for (const test *t = tests; t < tests + test_count; t++) {
            if (!applies(t, target, i == 0) || (selected.count > 0 && !matches(t, &selected)))
                continue;
            if (matches(t, &left_out) || !can_run(t, target))
                processes_skip(&pool, t->name, target);
            else
                processes_start(&pool, t, t->name, target);
        }
        processes_finish(&pool);
        printf("%d ok on %s\n", pool.passed - before, target);
    }
    return processes_summarize(&pool);
}
