/* Wrappers, for the linker's --wrap. */
#include "tests/support/io_faults.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static atomic_int_fast64_t calls;
static int64_t failing;
static int failure;
static bool stutters, lacks_unnamed_files;
static char trace[256];

void io_watch(int64_t nth, int error) {
    memset(trace, 0, sizeof trace);
    calls = 0;
    failing = nth;
    failure = error;
}

const char *io_trace(void) {
    return trace;
}

void io_stutter(bool on) {
    stutters = on;
}

void io_refuse_unnamed_files(bool on) {
    lacks_unnamed_files = on;
}

static bool is_refused(char letter) {
    int64_t nth = ++calls;
    if (nth < (int64_t)sizeof trace) trace[nth - 1] = letter;
    bool is_interrupted = stutters && strchr("pw", letter) && nth % 2 == 1;
    if (nth != failing && !is_interrupted) return false;
    if (failure == IO_KILL) raise(SIGKILL);
    errno = is_interrupted ? EINTR : failure;
    return true;
}

static size_t allowed(size_t size) {
    return stutters && size > 7 ? 7 : size;
}

#define WRAP(name) __typeof__(name) __real_##name, __wrap_##name
WRAP(openat);
WRAP(pread);
WRAP(write);
WRAP(fsync);
WRAP(linkat);
WRAP(renameat);

int __wrap_openat(int folder, const char *name, int flags, ...) {
    bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = is_unnamed || flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    if (!is_unnamed || !lacks_unnamed_files) return __real_openat(folder, name, flags, mode);
    errno = EOPNOTSUPP;
    return -1;
}

ssize_t __wrap_pread(int descriptor, void *data, size_t size, off_t offset) {
    return is_refused('p') ? -1 : __real_pread(descriptor, data, allowed(size), offset);
}

ssize_t __wrap_write(int descriptor, const void *data, size_t size) {
    return is_refused('w') ? -1 : __real_write(descriptor, data, allowed(size));
}

int __wrap_fsync(int descriptor) {
    return is_refused('f') ? -1 : __real_fsync(descriptor);
}

int __wrap_linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
    return is_refused('l') ? -1 : __real_linkat(from_folder, from, to_folder, to, flags);
}

int __wrap_renameat(int from_folder, const char *from, int to_folder, const char *to) {
    return is_refused('r') ? -1 : __real_renameat(from_folder, from, to_folder, to);
}
