/* The Nth request for memory, a thread or the driver's help fails, for every N. */
#include "tests/cudasim/cudasim.h"
#include "tests/support/host_faults.h"
#include "tests/support/scenarios.h"
#include "tests/support/tensors.h"

static int scenarios_here(void) {
#if defined(CUDASIM_CUDNN)
    return scenario_count - (device != MT_CPU);
#else
    return scenario_count - 2 * (device != MT_CPU);
#endif
}

static void check_works(const scenario *e) {
    double result = 0;
    OK(e->run(&result));
    EQUAL(result, e->wanted);
}

/* Some failures can be got round, but then the result must be right. Says whether it failed. */
static bool check_fails_cleanly(const scenario *e, mt_status allowed, mt_status also_allowed) {
    double result = 0;
    mt_status status = e->run(&result);
    if (status == MT_OK)
        EQUAL(result, e->wanted);
    else if ((status != allowed && status != also_allowed) || !strstr(mt_last_error(), "mt_"))
        FAIL("%s: %s", mt_status_string(status), mt_last_error());
    EQUAL(memory_of(MT_CPU).in_use, 0);
    return status != MT_OK;
}

static void fail_host_requests(const scenario *e, bool for_good) {
    int failures = 0;
    for (int64_t nth = 1;; nth++) {
        note("request %" PRId64 "%s of %s", nth, for_good ? " and the rest" : "", e->name);
        host_watch(nth);
        host_keep_failing(for_good);
        failures += check_fails_cleanly(e, MT_ERR_OUT_OF_MEMORY, MT_ERR_OUT_OF_MEMORY);
        host_keep_failing(false);
        if (host_requests() < nth) break;
        check_works(e);
        OK(mt_shutdown());
        EQUAL(host_leaks(), 0);
    }
    host_watch(0);
    OK(mt_shutdown());
    CHECK(failures > 0);
}

static void fail_every_host_request(void) {
    for (int i = 0; i < scenarios_here(); i++) {
        check_works(&scenarios[i]); /* what the C library keeps for good is made now */
        OK(mt_shutdown());
        fail_host_requests(&scenarios[i], false);
        fail_host_requests(&scenarios[i], true);
    }
}

TEST(ONCE, any_failed_host_request_is_a_status_and_leaks_nothing) {
    fail_every_host_request();
}

static mt_status consult_the_doctor(void) {
    mt_doctor_options options;
    OK(mt_doctor_options_init(&options, sizeof options));
    options.timeout = 1000;
    char *report = NULL;
    int32_t passed;
    mt_status status = mt_doctor(&options, &report, &passed);
    if (status == MT_OK && !passed && !strstr(report, "out of")) FAIL("%s", report);
    mt_report_release(report);
    return status;
}

TEST(ONCE, the_doctor_survives_any_failed_host_request) {
    OK(consult_the_doctor());
    OK(mt_shutdown());
    for (int64_t nth = 1; nth == 1 || nth <= host_requests() + 1; nth++) {
        note("request %" PRId64, nth);
        host_watch(nth);
        mt_status status = consult_the_doctor();
        CHECK(status == MT_OK || status == MT_ERR_OUT_OF_MEMORY);
        OK(mt_shutdown());
        EQUAL(host_leaks(), 0);
    }
}

TEST(EVERY_DEVICE, a_warm_loop_of_into_calls_allocates_nothing) {
    int64_t side = device == MT_CPU ? 160 : 8;
    mt_tensor *x = filled(MT_FLOAT32, SHAPE(1, side, side), 0), *transposed = MADE(mt_transpose, x),
              *y = MADE(mt_copy, x), *w = filled(MT_FLOAT32, SHAPE(side, side, 1), 0),
              *half = MADE(mt_cast, x, MT_FLOAT16), *total = empty(MT_FLOAT32, SCALAR),
              *labels = filled(MT_INT32, SHAPE(1, side), 0),
              *order = filled(MT_INT32, SHAPE(side), 1), *on_host = MADE(mt_to_device, x, MT_CPU);
    uint64_t misses = 0;
    for (int turn = 0; turn < 4; turn++) {
        mt_memory_info info = memory_of(device);
        if (turn == 2) {
            misses = info.allocations - info.cache_hits;
            host_watch(0);
        }
        OK(mt_random_normal(&(mt_rng){0}, 0, 1, transposed));
        OK(mt_matmul_into(x, transposed, NULL, x));
        if (scenarios_here() >= scenario_count - 1) OK(mt_conv_into(x, w, NULL, NULL, x));
        OK(mt_add_into(x, transposed, x));
        OK(mt_softmax_into(x, 1, y));
        OK(mt_take_into(y, order, 1, y));
        OK(mt_batch_norm_training_into(y, NULL, NULL, NULL, NULL, NULL, y));
        OK(mt_cross_entropy_into(y, labels, NULL, NULL, total));
        OK(mt_binary_cross_entropy_with_logits_into(x, y, NULL, NULL, MT_REDUCTION_SUM, total));
        OK(mt_cast_into(y, half));
        OK(mt_sum_into(y, MT_ALL_AXES, NULL, false, total));
        OK(mt_to_device_into(transposed, on_host));
    }
    EQUAL(host_requests(), 0);
    EQUAL(memory_of(device).allocations - memory_of(device).cache_hits, misses);
}

#if defined(CUDASIM_DRIVER)
enum { UNKNOWN_ERROR = 999 };

TEST(SIMULATED_GPU, any_failed_host_request_for_a_gpu_is_a_status_and_leaks_nothing) {
    setenv("CUDASIM_DEVICES", "reaches=2;name=B", 1);
    fail_every_host_request();
}

/* From starting the GPU to closing it. Says whether there were that many calls. */
static bool fail_driver_call(const scenario *e, int64_t nth) {
    note("call %" PRId64 " of %s", nth, e->name);
    int64_t before = SIM(cudasim_calls)(NULL);
    SIM(cudasim_fail)(NULL, nth, UNKNOWN_ERROR);
    if (check_fails_cleanly(e, MT_ERR_DEVICE, MT_ERR_UNAVAILABLE)) check_works(e);
    OK(mt_shutdown());
    SIM(cudasim_fail)(NULL, 0, 0);
    EQUAL(SIM(cudasim_live)() + SIM(cudasim_abandoned)() + SIM(cudasim_refusals)(), 0);
    return SIM(cudasim_calls)(NULL) - before >= nth;
}

static int64_t calls_to_start(void) {
    OK(mt_device_check(device)); /* the first time also starts the driver */
    OK(mt_shutdown());
    const int64_t before = SIM(cudasim_calls)(NULL);
    OK(mt_device_check(device));
    const int64_t calls = SIM(cudasim_calls)(NULL) - before;
    OK(mt_shutdown());
    return calls;
}

static int64_t first_call_to_fail;

static void fail_in_the_first_use(void) {
    CHECK(fail_driver_call(&scenarios[2], first_call_to_fail));
}

TEST(SIMULATED_GPU, any_failed_driver_call_is_a_status_and_leaks_nothing) {
    setenv("CUDASIM_DEVICES", "reaches=2;name=B", 1);
    /* The driver starts, and cuBLAS loads, once in a process. */
    for (first_call_to_fail = 1; first_call_to_fail < 100; first_call_to_fail++)
        in_child(fail_in_the_first_use);
    /* Every scenario begins with the same hundreds of calls, so those fail only in the first. */
    const int64_t to_start = calls_to_start();
    for (int i = 0; i < scenarios_here(); i++)
        for (int64_t nth = i == 0 ? 1 : to_start; fail_driver_call(&scenarios[i], nth); nth++)
            continue;
}
#endif
