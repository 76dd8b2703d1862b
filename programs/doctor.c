/* minitensor-doctor: prints mt_doctor's report, and exits with its verdict. */
#include <errno.h>
#include <minitensor.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/os/system.h"
#include "programs/options.h"

enum { FAILED = 1, MISUSED = 2, USUAL_TIMEOUT = 300 };

static const char usage[] =
    "Usage: minitensor-doctor [options]\n"
    "Reports on NVIDIA's libraries and the devices, tests each device, and names cures.\n"
    "Exits with 0 if all pass, 1 if not, and 2 for a bad option.\n"
    "\n"
    "  --require-gpu[=N]  also fail unless there are at least N GPUs (default 1)\n"
    "  --timeout SECONDS  fail after this long, and say what hung (default 300; 0 is never)\n"
    "  --json             the same report, for programs\n"
    "  --version\n";

static double number(const char *option, const char *text, int is_whole) {
    const double value = real_in(text, "");
    if (value >= 0 && value <= INT32_MAX && (!is_whole || value == (int32_t)value)) return value;
    fprintf(stderr, "minitensor-doctor: %s is \"%s\", but must be a %snumber, 0 or more\n", option,
            text, is_whole ? "whole " : "");
    exit(MISUSED);
}

static _Noreturn void refuse(const char *word, int letter) {
    fprintf(stderr, "minitensor-doctor: \"%s\" %s. Try --help.\n", word, option_fault(letter));
    exit(MISUSED);
}

static void read_arguments(int argc, char **argv, mt_doctor_options *options) {
    static const struct option known[] = {{"require-gpu", optional_argument, NULL, 'r'},
                                          {"timeout", required_argument, NULL, 't'},
                                          {"json", no_argument, NULL, 'j'},
                                          {"version", no_argument, NULL, 'v'},
                                          {"help", no_argument, NULL, 'h'},
                                          {NULL, 0, NULL, 0}};
    const char *word;
    for (int letter; (letter = NEXT_OPTION(word, argc, argv, "h", known)) != -1;) {
        switch (letter) {
        case 'r':
            options->required_gpus = (int32_t)number("--require-gpu", optional_value(argv, "1"), 1);
            break;
        case 't': options->timeout = number("--timeout", optarg, 0); break;
        case 'j': options->format = MT_REPORT_JSON; break;
        case 'v': exit(puts(mt_version()) == EOF);
        case 'h': exit(fputs(usage, stdout) == EOF);
        default: refuse(word, letter);
        }
    }
    if (optind < argc) refuse(argv[optind], NO_OPTION);
}

int main(int argc, char **argv) {
    mt_doctor_options options;
    mt_doctor_options_init(&options, sizeof options);
    options.timeout = USUAL_TIMEOUT;
    read_arguments(argc, argv, &options);

    char *report = NULL;
    int32_t passed = 0;
    if (mt_doctor(&options, &report, &passed) != MT_OK) {
        fprintf(stderr, "%s\n", mt_last_error());
    } else if (fputs(report, stdout) == EOF || fflush(stdout) == EOF) {
        fprintf(stderr, "minitensor-doctor: cannot write the report: %s\n", strerror(errno));
        passed = 0;
    }
    mt_report_release(report);
    exit_at_once(passed ? 0 : FAILED); /* a hung driver's exit handlers would hang too */
}
