/* The check's command line. */
#include <stdio.h>
#include <string.h>

#include "programs/check/check.h"
#include "programs/options.h"

enum { MIB = 1 << 20 };

const char *const precision_names[] = {"default", "strict", "fast"};

void write_usage(writer *w, const char *name) {
    put(w,
        "Usage: %s [options]\n"
        "Checks that the CPU and a GPU compute correctly, and how near they come to their peaks.\n"
        "On each it fills an m x k and a k x n matrix with normals, times their product as a "
        "warm-up\n"
        "and then again, compares it with float64, and times copies of memory.\n"
        "\n"
        "  -m, -k, -n SIZE       the sizes (default 10000, 1000 and 2000)\n"
        "  --size MxKxN          all three at once; one number sets them all\n"
        "  --repeats N           products in the warm-up, and in the run (default 10)\n"
        "  --dtype NAME          float32 (default), float64, float16, bfloat16, or all\n"
        "  --precision NAME      default, strict, or fast, which allows TF32\n"
        "  --device NAME         the GPUs to check: auto, gpu, gpu:N or all; or cpu for none\n"
        "                        (default: MINITENSOR_DEVICE, or else auto)\n"
        "  --require-gpu[=N]     fail unless there are at least N GPUs (default 1)\n"
        "  --min-efficiency PERCENT\n"
        "                        fail if a GPU's products or memory reach less of their peak;\n"
        "                        with no GPU, if the CPU's products do\n"
        "  --duration SECONDS    the least time over which each rate is measured (default 0.25)\n"
        "  --copy-size MIB       the size of each copy, if memory allows (default 256)\n"
        "  --threads N           CPU threads (default: all that the process may use)\n"
        "  --json                print one JSON object, even on failure\n"
        "  --help\n"
        "\n"
        "Exits with 0 if all is well, even if auto or all finds no GPU; with 1 if a result is "
        "wrong,\n"
        "a call fails, or a device is missing or too slow; and with 2 for bad options.\n",
        name);
}

/* Reading goes on afterwards, because --json may follow. */
static void refuse(settings *s, const char *option, const char *value, const char *expected) {
    if (s->misuse.text[0]) return;
    snprintf(s->misuse.text, sizeof s->misuse.text, "%s is %s, but must be %s", option,
             quoted(value).text, expected);
}

static bool is_word(const char *text, const char *word) {
    return strcmp(text_normalized(text).text, word) == 0;
}

static int64_t whole(settings *s, const char *option, const char *text, int64_t least,
                     int64_t most) {
    const int64_t value = whole_in(text);
    phrase range;
    snprintf(range.text, sizeof range.text, "at most %" PRId64, most);
    if (value < least)
        refuse(s, option, text, least ? "a whole number above 0" : "a whole number, 0 or more");
    else if (value > most)
        refuse(s, option, text, range.text);
    else
        return value;
    return least;
}

static double real(settings *s, const char *option, const char *unit, int most) {
    const double value = real_in(optarg, unit);
    if (value >= 0 && value <= most) return value;
    phrase range;
    snprintf(range.text, sizeof range.text, "a number from 0 to %d", most);
    refuse(s, option, optarg, range.text);
    return 0;
}

static void read_size(settings *s) {
    char *end;
    s->m = s->k = s->n = leading_whole(optarg, &end);
    if (*end && strchr("xX,", *end)) {
        s->k = leading_whole(end + 1, &end);
        s->n = *end && strchr("xX,", *end) ? leading_whole(end + 1, &end) : 0;
    }
    if (s->m < 1 || s->k < 1 || s->n < 1 || *end)
        refuse(s, "--size", optarg, "like 512 or 10000x1000x2000");
}

static void read_dtypes(settings *s) {
    static const mt_dtype floats[FLOAT_DTYPES] = {MT_FLOAT32, MT_FLOAT64, MT_FLOAT16, MT_BFLOAT16};
    int32_t count = 0;
    for (int i = 0; i < FLOAT_DTYPES; i++)
        if (is_word(optarg, "all") || is_word(optarg, mt_dtype_name(floats[i])))
            s->dtypes[count++] = floats[i];
    if (count == 0) refuse(s, "--dtype", optarg, "float32, float64, float16, bfloat16 or all");
    s->dtype_count = count;
}

static void read_precision(settings *s) {
    for (mt_precision p = MT_PRECISION_DEFAULT; p <= MT_PRECISION_FAST; p++) {
        if (!is_word(optarg, precision_names[p])) continue;
        s->precision = p;
        return;
    }
    refuse(s, "--precision", optarg, "default, strict or fast");
}

static void read_device(settings *s) {
    mt_device named;
    s->device = optarg;
    if (!is_word(optarg, "auto") && !is_word(optarg, "all") && mt_device_parse(optarg, &named))
        refuse(s, "--device", optarg, "auto, all, cpu, gpu or gpu:N");
}

static void refuse_word(settings *s, const char *word, int letter) {
    if (s->misuse.text[0]) return;
    snprintf(s->misuse.text, sizeof s->misuse.text, "%s %s. Try --help.", quoted(word).text,
             option_fault(letter));
}

static void read_option(settings *s, int letter, const char *word, char **argv) {
    switch (letter) {
    case 'm': s->m = whole(s, "-m", optarg, 1, INT64_MAX); break;
    case 'k': s->k = whole(s, "-k", optarg, 1, INT64_MAX); break;
    case 'n': s->n = whole(s, "-n", optarg, 1, INT64_MAX); break;
    case 'r': s->repeats = whole(s, "--repeats", optarg, 1, INT64_MAX); break;
    case 't': s->threads = (int32_t)whole(s, "--threads", optarg, 1, 1024); break;
    case 'c': s->copy_bytes = whole(s, "--copy-size", optarg, 1, INT32_MAX) * MIB; break;
    case 'e': s->min_efficiency = real(s, "--min-efficiency", "%", 100); break;
    case 'u': s->duration = real(s, "--duration", "s", 86400); break;
    case 's': read_size(s); break;
    case 'y': read_dtypes(s); break;
    case 'p': read_precision(s); break;
    case 'd': read_device(s); break;
    case 'g':
        s->required_gpus =
            (int32_t)whole(s, "--require-gpu", optional_value(argv, "1"), 0, INT32_MAX);
        break;
    case 'j': s->json = true; break;
    case 'h': s->help = true; break;
    default: refuse_word(s, word, letter);
    }
}

void read_options(int argc, char **argv, settings *s) {
    static const struct option known[] = {{"m", 1, NULL, 'm'},
                                          {"k", 1, NULL, 'k'},
                                          {"n", 1, NULL, 'n'},
                                          {"size", 1, NULL, 's'},
                                          {"repeats", 1, NULL, 'r'},
                                          {"dtype", 1, NULL, 'y'},
                                          {"precision", 1, NULL, 'p'},
                                          {"device", 1, NULL, 'd'},
                                          {"threads", 1, NULL, 't'},
                                          {"require-gpu", 2, NULL, 'g'},
                                          {"min-efficiency", 1, NULL, 'e'},
                                          {"duration", 1, NULL, 'u'},
                                          {"copy-size", 1, NULL, 'c'},
                                          {"json", 0, NULL, 'j'},
                                          {"help", 0, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
    *s = (settings){10000,
                    1000,
                    2000,
                    .repeats = 10,
                    .copy_bytes = 256 * MIB,
                    .dtypes = {MT_FLOAT32},
                    .dtype_count = 1,
                    .duration = 0.25};
    optind = 0; /* a host such as Python may have used getopt */
    const char *word;
    for (int letter; (letter = NEXT_OPTION(word, argc, argv, "m:k:n:h", known)) != -1;)
        read_option(s, letter, word, argv);
    if (optind < argc) refuse_word(s, argv[optind], NO_OPTION);
}
