/* What is particular to convolution on a GPU: the choice of engine, the plans and the copies. */
#include <pthread.h>
#include <stdatomic.h>

#include "lib/cuda/dnn.h"
#include "tests/cudasim/cudasim.h"
#include "tests/support/convolution.h"
#include "tests/support/methods.h"

/* cuDNN's numerical notes, by their numbers in its manual. */
enum {
    TENSOR_CORE = 1 << 0,
    DOWN_CONVERT = 1 << 1,
    REDUCED_PRECISION = 1 << 2,
    FFT = 1 << 3,
    NONDETERMINISTIC = 1 << 4,
    WINOGRAD = 1 << 5,
    WINOGRAD_13X13 = 1 << 8,
    STRICT_NAN = 1 << 9
};

#define REPORT SIM(cudasim_cudnn)()

static int by_cudnn, by_plain_kernel;
static char last_line[256];

static void read_line(mt_log_level level, const char *message, void *context) {
    (void)level, (void)context;
    if (!strstr(message, "convolution")) return;
    by_cudnn += strstr(message, "by cuDNN") != NULL;
    by_plain_kernel += strstr(message, "by the plain kernel") != NULL;
    snprintf(last_line, sizeof last_line, "%s", message);
}

static void watch_log(void) {
    OK(mt_set_log(MT_LOG_DEBUG, read_line, NULL));
}

typedef struct {
    mt_tensor *of[CONV_OPERANDS];
    mt_conv_options options;
} operands;

/* Their values are not set. */
static operands operands_for(conv_case c, conv_manner m) {
    return (operands){{empty(m.dtype, conv_x_shape(c, m.axes)),
                       empty(m.dtype, conv_filter_shape(c, m.axes)),
                       empty(m.dtype, conv_result_shape(c, m.axes))},
                      conv_options_of(c, m)};
}

/* Makes one of the operands from the other two. */
static mt_tensor *compute(const operands *o, int which) {
    mt_tensor *x = o->of[CONV_X], *w = o->of[CONV_W], *y = o->of[CONV_Y], *out = o->of[which];
    shape s = shape_of(out);
    if (which == CONV_Y) OK(mt_conv_into(x, w, NULL, &o->options, y));
    if (which == CONV_X) OK(mt_conv_data_gradient_into(y, w, s.ndim, s.sizes, &o->options, x));
    if (which == CONV_W) OK(mt_conv_filter_gradient_into(y, x, s.ndim, s.sizes, &o->options, w));
    return out;
}

static conv_case same_3x3(int64_t batch, int64_t channels, int64_t height, int64_t width) {
    return (conv_case){
        batch, channels, channels, SHAPE(height, width), SHAPE(3, 3), .padding = MT_PADDING_SAME};
}

/* Under `strict`, which accepts the fewest engines. A transposed one is a data gradient. */
TEST(EVERY_GPU, cudnn_plans_every_convolution_in_the_table) {
    watch_log();
    for (int i = 0; i < conv_table_size; i++) {
        conv_case c = conv_table[i];
        if (c.batch * c.in_channels * c.out_channels == 0) continue;
        for (int way = 0; way < 2 * COUNT(float_dtypes); way++) {
            note("row %d in %s, layout %d", i, mt_dtype_name(float_dtypes[way / 2]), way % 2);
            operands o = operands_for(
                c, (conv_manner){float_dtypes[way / 2], way % 2, .precision = MT_PRECISION_STRICT});
            by_cudnn = 0;
            for (int which = 0; which < CONV_OPERANDS; which++)
                compute(&o, which);
            EQUAL(by_cudnn, CONV_OPERANDS);
            release_all();
        }
    }
}

TEST(SIMULATED_GPU, tensor_cores_get_halves_but_float32_only_when_asked) {
    mt_device_properties card;
    OK(mt_device_inspect(device, &card, sizeof card));
    const bool is_turing = card.capability_major == 7; /* whose tensor cores take only float16 */
    for (int way = 0; way < 3 * COUNT(float_dtypes); way++) {
        conv_manner m = {float_dtypes[way / 3], MT_LAYOUT_NHWC, .precision = way % 3};
        bool is_half = m.dtype == MT_FLOAT16 || m.dtype == MT_BFLOAT16;
        bool rounds = m.dtype == MT_FLOAT32 && m.precision == MT_PRECISION_FAST && !is_turing;
        bool on_tensor_cores = is_turing ? m.dtype == MT_FLOAT16 : is_half || rounds;
        for (int which = 0; which < CONV_OPERANDS; which++) {
            note("%s at precision %d, operand %d", mt_dtype_name(m.dtype), m.precision, which);
            operands o = operands_for(same_3x3(2, 64, 14, 14), m);
            for (int i = 0; i < CONV_OPERANDS; i++)
                OK(mt_fill(o.of[i], 1 + 0x1p-15));
            double first = values_of(compute(&o, which))[0];
            EQUAL(REPORT.notes & (TENSOR_CORE | REDUCED_PRECISION | NONDETERMINISTIC),
                  on_tensor_cores ? TENSOR_CORE : 0);
            EQUAL(first == (which == CONV_W ? 2 * 13 * 13 : 2 * 2 * 64), is_half || rounds);
            release_all();
        }
    }
}

/* Each sum is 257, which bfloat16 rounds to 256 before the bias is added, as on any other card. */
TEST(SIMULATED_GPU, bfloat16_is_widened_for_cudnn_before_ampere) {
    setenv("CUDASIM_DEVICES", "cc=7.5", 1);
    mt_tensor *x = tensor_of(MT_BFLOAT16, SHAPE(1, 2, 2), VALUES(256, 256, 1, 1)),
              *w = filled(MT_BFLOAT16, SHAPE(1, 2, 1), 1),
              *bias = filled(MT_BFLOAT16, SHAPE(1), -250),
              *y = tensor_of(MT_BFLOAT16, SHAPE(1, 1, 2), VALUES(1, 2));
    watch_log();
    HOLDS(MADE(mt_conv, x, w, NULL, NULL), SHAPE(1, 1, 2), 256, 256);
    OK(mt_conv_residual_into(x, w, bias, y, NULL, y));
    HOLDS(y, SHAPE(1, 1, 2), 7, 8);
    CHECK(by_cudnn == 2 && by_plain_kernel == 0);
}

/* Each engine gains the note in turn, and is then taken if the heuristics offer it. */
TEST(SIMULATED_GPU, an_engine_that_is_strict_about_nan_is_preferred) {
    int64_t first[2] = {0}, moved[2] = {0};
    for (int way = 0; way < 2 * 80; way++) {
        const int engine = way / 2, is_fast = way % 2;
        char number[16];
        snprintf(number, sizeof number, "%d", engine);
        if (engine > 0) setenv("CUDASIM_CUDNN_STRICT", number, 1);
        const conv_manner m = {MT_FLOAT16, MT_LAYOUT_NHWC,
                               .precision = is_fast * MT_PRECISION_FAST};
        operands o = operands_for(same_3x3(1, 8, 8, 4), m);
        compute(&o, CONV_Y);
        OK(mt_synchronize(device));
        if (engine == 0) first[is_fast] = REPORT.engine;
        CHECK(REPORT.engine != 0);
        CHECK(REPORT.engine == first[is_fast] ||
              (REPORT.engine == engine && REPORT.notes & STRICT_NAN));
        moved[is_fast] += REPORT.engine != first[is_fast];
        release_all();
        OK(mt_shutdown()); /* which forgets the plans */
    }
    CHECK(moved[false] > 0 && moved[true] == 0);
}

/* When every engine has a note that is refused, only the plain kernel is left. */
TEST(SIMULATED_GPU, engines_are_refused_by_their_notes) {
    enum { FAST = 1 << MT_PRECISION_FAST };
    static const struct {
        int notes, allowed_by;
    } table[] = {{DOWN_CONVERT, 0},
                 {REDUCED_PRECISION, 0},
                 {NONDETERMINISTIC, 0},
                 {TENSOR_CORE, FAST},
                 {FFT, FAST},
                 {WINOGRAD, FAST},
                 {WINOGRAD | WINOGRAD_13X13, FAST}};
    watch_log();
    for (int way = 0; way < 3 * COUNT(table); way++) {
        char notes[16];
        snprintf(notes, sizeof notes, "%d", table[way / 3].notes);
        setenv("CUDASIM_CUDNN_NOTES", notes, 1);
        note("notes %s at precision %d", notes, way % 3);
        operands o = operands_for(same_3x3(1, 2, 2, 2 + way / 3),
                                  (conv_manner){MT_FLOAT32, .precision = way % 3});
        OK(mt_fill(o.of[CONV_X], 2));
        OK(mt_fill(o.of[CONV_W], 3));
        by_cudnn = 0;
        EQUAL(values_of(compute(&o, CONV_Y))[0], 48);
        EQUAL(by_cudnn, table[way / 3].allowed_by >> way % 3 & 1);
    }
    EQUAL(by_plain_kernel, 17);
}

/* The same values, one element past an aligned address. */
static mt_tensor *misaligned(const mt_tensor *t) {
    shape s = shape_of(t);
    char *data = mt_tensor_data(empty(MT_FLOAT32, SHAPE(size_of(s) + 1)));
    mt_tensor *moved = MADE(mt_wrap, device, MT_FLOAT32, s.ndim, s.sizes, NULL,
                            data + sizeof(float), 0, NULL, NULL);
    OK(mt_copy_into(t, moved));
    return moved;
}

/* cuDNN's own first choice for this case's data gradient is not deterministic. */
TEST(EVERY_GPU, bits_depend_on_neither_the_run_nor_addresses) {
    conv_case c = {2, 8, 8, SHAPE(8, 8, 8), SHAPE(3, 3, 3), .padding = MT_PADDING_SAME};
    for (int way = 0; way < 2 * CONV_OPERANDS; way++) {
        int which = way / 2;
        conv_manner m = {MT_FLOAT32, MT_LAYOUT_NHWC, .precision = way % 2 ? MT_PRECISION_FAST : 0};
        note("operand %d at precision %d", which, m.precision);
        operands o = operands_for(c, m), moved = o;
        for (int i = 0; i < CONV_OPERANDS; i++) {
            OK(mt_random_uniform(&(mt_rng){.key = {i}}, -1, 1, o.of[i]));
            moved.of[i] = misaligned(o.of[i]);
        }
        mt_tensor *first = MADE(mt_copy, compute(&o, which));
        CHECK(same_bytes(compute(&o, which), first) && same_bytes(compute(&moved, which), first));
        release_all();
    }
}

/* Each length has a plan of its own, and float64's are the quickest to make. */
static void convolve_length(int64_t length) {
    mt_tensor *y = MADE(mt_conv, filled(MT_FLOAT64, SHAPE(1, 1, length), (double)length),
                        filled(MT_FLOAT64, SHAPE(1, 1, 1), 2), NULL, NULL);
    EQUAL(values_of(y)[length - 1], 2 * length);
    release_all();
}

TEST(SIMULATED_GPU, the_most_recent_plans_are_kept) {
    for (int length = 1; length <= MOST_PLANS + 10; length++) {
        convolve_length(length);
        if (length % 100 == 0) convolve_length(1);
    }
    EQUAL(REPORT.plans_alive, MOST_PLANS);
    convolve_length(1);
    convolve_length(12);
    EQUAL(REPORT.plans_made, MOST_PLANS + 10);
    convolve_length(11);
    EQUAL(REPORT.plans_made, MOST_PLANS + 11);
    OK(mt_shutdown());
    EQUAL(REPORT.plans_alive, 0);
    convolve_length(1);
}

static int64_t launches(void) {
    return SIM(cudasim_calls)("cuLaunchKernel") + SIM(cudasim_calls)("cuMemcpyDtoDAsync_v2");
}

TEST(SIMULATED_GPU, a_warm_call_makes_nothing_and_copies_only_an_hwio_filter) {
    for (mt_layout axes = MT_LAYOUT_NCHW; axes <= MT_LAYOUT_NHWC; axes++) {
        conv_manner m = {MT_FLOAT16, axes, .relu = true};
        operands o = operands_for(same_3x3(2, 8, 4, 4), m);
        mt_tensor *x = o.of[CONV_X], *y = o.of[CONV_Y], *bias = empty(m.dtype, SHAPE(8));
        mt_prepared *filter;
        OK(mt_conv_prepare(o.of[CONV_W], NULL, &o.options, &filter));
        int64_t made[3];
        for (int round = 0; round < COUNT(made); round++) {
            int64_t before = launches();
            OK(mt_conv_prepared_into(x, filter, bias, y));
            EQUAL(launches() - before, round == 0); /* for the plan's trial with NaN */
            made[round] = SIM(cudasim_calls)("cudnnBackendCreateDescriptor") +
                          SIM(cudasim_calls)("cuMemAlloc_v2") +
                          SIM(cudasim_calls)("cuStreamSynchronize");
        }
        EQUAL(made[2], made[0]);
        mt_prepared_release(filter);
        o.options.activation = MT_ACTIVATION_NONE;
        for (int which = 0; which < CONV_OPERANDS; which++) {
            int64_t before = launches();
            compute(&o, which);
            EQUAL(launches() - before, axes == MT_LAYOUT_NHWC);
        }
    }
}

TEST(SIMULATED_GPU, engines_known_to_be_wrong_in_3d_are_avoided) {
    setenv("CUDASIM_CUDNN_VERSION", "91002", 1);
    conv_case c = {1, 32, 32, SHAPE(4, 4, 4), SHAPE(3, 3, 3), SAME};
    operands o = operands_for(c, (conv_manner){.dtype = MT_BFLOAT16});
    compute(&o, CONV_Y);
    EQUAL(launches(), CONV_OPERANDS); /* each to or from channels last */
    o = operands_for(c, (conv_manner){MT_FLOAT32, MT_LAYOUT_NHWC, .precision = MT_PRECISION_FAST});
    compute(&o, CONV_Y);
    EQUAL(REPORT.notes & TENSOR_CORE, 0);
}

/* Each engine declines to run, so that all are tried. */
TEST(SIMULATED_GPU, engines_known_to_fault_on_capability_12_are_avoided) {
    enum { NOT_SUPPORTED = 3000 };
    setenv("CUDASIM_DEVICES", "cc=12.0", 1);
    operands o = operands_for((conv_case){2, 64, 64, SHAPE(8, 8), SHAPE(1, 1), .groups = 1},
                              (conv_manner){MT_FLOAT32, .precision = MT_PRECISION_FAST});
    watch_log();
    for (int which = 0; which < CONV_OPERANDS; which++) {
        for (by_plain_kernel = 0; !by_plain_kernel; compute(&o, which))
            SIM(cudasim_fail)("cudnnBackendExecute", 1, NOT_SUPPORTED);
    }
    EQUAL(SIM(cudasim_refusals)(), 0);
}

/* No window reaches the padding after, but without it cuDNN offers fewer engines. */
TEST(SIMULATED_GPU, even_padding_stays_even) {
    conv_case c = {1, 2, 2, SHAPE(4), SHAPE(3), .stride = {2}, .before = {1}, .after = {1}};
    operands o = operands_for(c, (conv_manner){.dtype = MT_FLOAT64});
    compute(&o, CONV_Y);
    CHECK(REPORT.padded_evenly);
}

/* Nothing waits for this work, so the simulation never runs it, and its memory costs nothing. */
static void plan_for_gigabytes(void) {
    const struct {
        conv_case c;
        mt_layout axes;
        int which;
        const char *parts;
    } table[] = {
        {same_3x3(1024, 64, 224, 224), MT_LAYOUT_NCHW, CONV_Y, "in 15 parts"},
        {same_3x3(1024, 64, 224, 224), MT_LAYOUT_NHWC, CONV_W, "in 29 parts"},
        {same_3x3(512, 64, 224, 224), MT_LAYOUT_NHWC, CONV_W, "in 1 part"},
        /* One sample cannot be cut, and tensor cores would want 4 GiB to transpose it. We do. */
        {same_3x3(1, 64, 4000, 4000), MT_LAYOUT_NCHW, CONV_Y, "in 1 part"}};
    setenv("CUDASIM_DEVICES", "memory=80G", 1);
    watch_log();
    for (int i = 0; i < COUNT(table); i++) {
        operands o = operands_for(table[i].c, (conv_manner){MT_FLOAT16, .axes = table[i].axes});
        compute(&o, table[i].which);
        note("row %d: %s", i, last_line);
        CHECK(strstr(last_line, table[i].parts) && REPORT.workspace <= 1 << 30);
        EQUAL(REPORT.notes & (TENSOR_CORE | REDUCED_PRECISION), TENSOR_CORE);
    }
    EQUAL(SIM(cudasim_refusals)(), 0);
}

TEST(SIMULATED_GPU, large_batches_are_cut_to_keep_under_the_workspace_cap) {
    in_child(plan_for_gigabytes);
}

/* Each half of the batch sums to more than float16 holds. */
TEST(EVERY_GPU, a_filter_gradient_in_parts_is_rounded_once) {
    enum { BATCH = 70000 };
    double *values = scratch(BATCH * sizeof *values);
    for (int i = 0; i < BATCH; i++)
        values[i] = i == 0 ? 7 : i < BATCH / 2 ? 4 : -4;
    mt_tensor *x = filled(MT_FLOAT16, SHAPE(BATCH, 1, 3), 1),
              *gradient = tensor_of(MT_FLOAT16, SHAPE(BATCH, 1, 1), values);
    watch_log();
    HOLDS(MADE(mt_conv_filter_gradient, gradient, x, 3, SHAPE(1, 1, 3).sizes, NULL), SHAPE(1, 1, 3),
          3, 3, 3);
    CHECK(strstr(last_line, "in 2 parts"));
}

TEST(EVERY_GPU, windows_that_cudnn_cannot_take_as_they_are) {
    mt_tensor *x = tensor_of(MT_FLOAT32, SHAPE(2, 1, 2), VALUES(1, 2, NAN, -3)),
              *w = tensor_of(MT_FLOAT32, SHAPE(1, 1, 2), VALUES(1, 10)),
              *bias = filled(MT_FLOAT32, SHAPE(1), 0.5);
    mt_conv_options o;
    OK(mt_conv_options_init(&o, sizeof o));
    o.precision = MT_PRECISION_STRICT;
    o.activation = MT_ACTIVATION_RELU;
    o.dilation[0] = 3;
    o.output_padding[0] = 2;
    watch_log();
    for (int plainly = 0; plainly < 2; plainly++) {
        conv_method_wanted = plainly ? CONV_PLAIN : CONV_ANY;
        HOLDS(MADE(mt_conv_transpose, x, w, bias, &o), SHAPE(2, 1, 7), 1.5, 2.5, 0.5, 10.5, 20.5,
              0.5, 0.5, NAN, 0, 0.5, NAN, 0, 0.5, 0.5);
    }
    CHECK(by_cudnn == 1 && by_plain_kernel == 1);

    conv_method_wanted = CONV_ANY;
    o.padding_before[0] = 5; /* all that the windows reach */
    HOLDS(MADE(mt_conv_transpose, x, w, bias, &o), SHAPE(2, 1, 2), 0.5, 0.5, 0.5, 0.5);
    o.output_padding[0] = 0;
    o.dilation[0] = o.padding_before[0] = INT32_MAX;
    HOLDS(MADE(mt_conv, x, w, bias, &o), SHAPE(2, 1, 2), 10.5, 20.5, NAN, 0);
    EQUAL(by_plain_kernel, 3);
}

static void *convolve_many_lengths(void *unused) {
    static atomic_int threads;
    int first = threads++ * 5;
    for (int i = 0; i < 40; i++)
        convolve_length(1 + (first + i) % 20);
    return unused;
}

TEST(SIMULATED_GPU, threads_share_the_plans) {
    convolve_length(1); /* TSan cannot see the system loader's lock, so cuDNN is loaded first */
    OK(mt_shutdown());
    pthread_t threads[4];
    for (int i = 0; i < COUNT(threads); i++)
        CHECK(pthread_create(&threads[i], NULL, convolve_many_lengths, NULL) == 0);
    for (int i = 0; i < COUNT(threads); i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    EQUAL(REPORT.plans_made, 1 + 20);
    EQUAL(SIM(cudasim_calls)("cudnnCreate"), 2);
}
