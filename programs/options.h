/* Reading a command's options, and saying what is wrong with one. */
#ifndef PROGRAMS_OPTIONS_H
#define PROGRAMS_OPTIONS_H

#include <errno.h>
#include <getopt.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { NO_OPTION = 1 }; /* the letter of any other word, which is then in optarg */

/* Gives the next letter, and sets `word` to the argument that has it. The dash keeps the arguments
 * in order. The colon silences getopt, whose message crashes under MinGW's wide entry point. */
#define NEXT_OPTION(word, argc, argv, letters, known)                                              \
    ((word) = (argv)[optind ? optind : 1], getopt_long(argc, argv, "-:" letters, known, NULL))

/* What to say after a word that a command does not take. */
static inline const char *option_fault(int letter) {
    return letter == ':' ? "needs a value" : "is not an option";
}

/* getopt takes an optional value only after "=", but Python's commands also take the next word. */
static inline const char *optional_value(char **argv, const char *otherwise) {
    if (optarg) return optarg;
    return argv[optind] && argv[optind][0] != '-' ? argv[optind++] : otherwise;
}

/* No option takes a negative number, so these give one for text that is no number. */

static inline int64_t leading_whole(const char *text, char **end) {
    errno = 0;
    const int64_t value = strtoll(text, end, 10);
    return errno || *end == text ? -1 : value;
}

static inline int64_t whole_in(const char *text) {
    char *end;
    const int64_t value = leading_whole(text, &end);
    return *end ? -1 : value;
}

/* The number may be followed by its unit. */
static inline double real_in(const char *text, const char *unit) {
    char *end;
    const double value = strtod(text, &end);
    return end != text && (!*end || strcmp(end, unit) == 0) ? value : -1;
}

#endif
