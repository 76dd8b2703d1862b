/* How the larger examples fail, and read a number. Define PROGRAM, their name, before this. */
#ifndef CHECK_H
#define CHECK_H

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <minitensor.h>

#define CHECK(call) ((call) == MT_OK ? (void)0 : die("%s", mt_last_error()))

__attribute__((noreturn, format(printf, 1, 2))) static void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fputs(PROGRAM ": ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
    exit(1);
}

/* Ends a scope, and lets one tensor out of it. */
static inline mt_tensor *result_of(mt_scope scope, mt_tensor *t) {
    CHECK(mt_scope_end(scope, t, &t));
    return t;
}

static inline int64_t number(const char *option, const char *text, int64_t least) {
    char *end;
    const int64_t value = strtoll(text, &end, 10);
    if (end != text && !*end && value >= least && value <= INT32_MAX) return value;
    fprintf(stderr, PROGRAM ": --%s must be %" PRId64 " to %d\n", option, least, INT32_MAX);
    exit(2);
}

#endif
