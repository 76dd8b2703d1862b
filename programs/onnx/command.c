/* The command line, and `run`. */
#include "programs/onnx/command.h"

#include <errno.h>
#include <stdarg.h>

#include "programs/options.h"

static const char usage[] =
    "Usage: minitensor-onnx describe MODEL\n"
    "       minitensor-onnx run MODEL INPUT... [--output FILE]\n"
    "       minitensor-onnx time MODEL [INPUT...]\n"
    "\n"
    "An INPUT is a .safetensors file, whose tensors have the inputs' names; or NAME=FILE.npy;\n"
    "or FILE.npy, for the next input in the model's order. `time` makes up those not given.\n"
    "\n"
    "  --output FILE    save the outputs as .safetensors, or the only one as .npy; else print "
    "them\n"
    "  --device NAME    cpu, gpu, gpu:N or auto (default: MINITENSOR_DEVICE, or else cpu)\n"
    "  --quantize KIND  int8 or int4, for the weights of products\n"
    "  --threads N      on the CPU (default: all that it may use)\n"
    "  --size AXIS=N    of a made-up input's axis, by its name (default 1)\n"
    "  --repeats N      timed runs (default: about a second's worth)\n"
    "  --version\n";

void quit(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs("minitensor-onnx: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs(status == MISUSED ? ". Try --help.\n" : "\n", stderr);
    va_end(arguments);
    exit(status);
}

void *room_for(int64_t count, size_t size) {
    void *room = calloc(count + 1, size);
    if (!room) quit(FAILED, "out of memory");
    return room;
}

static int32_t number(const char *option, const char *text, int32_t least) {
    const int64_t value = whole_in(text);
    if (value < least || value > INT32_MAX)
        quit(MISUSED, "%s is \"%s\", but must be a whole number, %d or more", option, text, least);
    return (int32_t)value;
}

static void add_size(job *j, char *text) {
    char *equals = strrchr(text, '=');
    int count = 0;
    while (j->sizes[count].name)
        count++;
    if (!equals || count == MOST_SIZES - 1)
        quit(MISUSED, "--size is \"%s\", but must be like batch_size=8", text);
    *equals = '\0';
    j->sizes[count].name = text, j->sizes[count].size = number("--size", equals + 1, 0);
}

static mt_quantization quantization(const char *text) {
    if (strcasecmp(text, "int8") == 0) return MT_QUANTIZE_INT8;
    if (strcasecmp(text, "int4") == 0) return MT_QUANTIZE_INT4;
    quit(MISUSED, "--quantize is \"%s\", but must be int8 or int4", text);
}

/* It moves the other words to the start of argv, after the name, and ends them with NULL. */
static void read_options(int argc, char **argv, job *j, mt_onnx_options *options) {
    static const struct option known[] = {{"output", required_argument, NULL, 'o'},
                                          {"device", required_argument, NULL, 'd'},
                                          {"quantize", required_argument, NULL, 'q'},
                                          {"threads", required_argument, NULL, 't'},
                                          {"size", required_argument, NULL, 's'},
                                          {"repeats", required_argument, NULL, 'r'},
                                          {"version", no_argument, NULL, 'v'},
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
    const char *device = NULL, *word;
    char **others = argv + 1;
    for (int letter; (letter = NEXT_OPTION(word, argc, argv, "ho:", known)) != -1;) {
        switch (letter) {
        case NO_OPTION: *others++ = optarg; break;
        case 'o': j->output = optarg; break;
        case 'd': device = optarg; break;
        case 'q': options->quantization = quantization(optarg); break;
        case 't': CHECK(mt_set_num_threads(number("--threads", optarg, 1))); break;
        case 's': add_size(j, optarg); break;
        case 'r': j->repeats = number("--repeats", optarg, 1); break;
        case 'v': exit(puts(mt_version()) == EOF);
        case 'h': exit(fputs(usage, stdout) == EOF);
        default: quit(MISUSED, "\"%s\" %s", word, option_fault(letter));
        }
    }
    memmove(others, argv + optind, (argc - optind + 1) * sizeof *argv); /* those after "--" */
    CHECK(device ? mt_device_parse(device, &options->device) : mt_device_default(&options->device));
}

static bool ends_with(const char *text, const char *ending) {
    return strlen(text) >= strlen(ending) &&
           strcasecmp(text + strlen(text) - strlen(ending), ending) == 0;
}

static void run_model(const job *j) {
    const int64_t count = j->info.outputs;
    const bool is_npy = j->output && ends_with(j->output, ".npy");
    if (j->output && !ends_with(j->output, ".safetensors") && !(is_npy && count == 1))
        quit(MISUSED, "--output must end in .safetensors, or for a model with one output in .npy");
    mt_tensor **inputs = read_inputs(j, false), **outputs = room_for(count, sizeof(mt_tensor *));
    const char **names = room_for(count, sizeof *names);
    CHECK(mt_onnx_run(j->model, j->info.inputs, NULL, inputs, count, outputs));
    for (int64_t i = 0; i < count; i++) {
        mt_onnx_value output;
        CHECK(mt_onnx_output(j->model, i, &output, sizeof output));
        names[i] = output.name;
        if (!j->output) printf("%s: ", names[i]), CHECK(mt_print(outputs[i]));
    }
    if (j->output)
        CHECK(is_npy ? mt_save_npy(j->output, outputs[0])
                     : mt_save_safetensors(j->output, count, names, outputs, 0, NULL, NULL));
    free(inputs), free(outputs), free(names);
}

int onnx_command(int argc, char **argv) {
    job j = {0};
    mt_onnx_options options;
    CHECK(mt_onnx_options_init(&options, sizeof options));
    read_options(argc, argv, &j, &options);
    const char *verb = argv[1] ? argv[1] : "";
    void (*const work)(const job *) = strcmp(verb, "describe") == 0 ? describe_model
                                      : strcmp(verb, "run") == 0    ? run_model
                                      : strcmp(verb, "time") == 0   ? time_model
                                                                    : NULL;
    if (!work || !argv[2]) quit(MISUSED, "give describe, run or time, and then a model");
    j.files = argv + 3;
    if (work == describe_model && *j.files) quit(MISUSED, "describe takes one model");
    if (work != run_model && j.output) quit(MISUSED, "only run takes --output");

    const mt_scope scope = mt_scope_begin();
    CHECK(mt_onnx_load(argv[2], &options, &j.model));
    CHECK(mt_onnx_inspect(j.model, &j.info, sizeof j.info));
    work(&j);
    mt_onnx_release(j.model);
    CHECK(mt_scope_end(scope, NULL, NULL));
    if (fflush(stdout) == EOF) quit(FAILED, "cannot write: %s", strerror(errno));
    return 0;
}
