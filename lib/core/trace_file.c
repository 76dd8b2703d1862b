/* Each event is written over the file's closing brackets, and brings new ones. So no exit handler
 * is needed, and the trace of a process that crashes is still valid. */
#include "lib/core/trace_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>

#include "lib/core/lock.h"
#include "lib/core/log.h"
#include "lib/core/settings.h"

#define VARIABLE "MINITENSOR_PROFILE"

static const char opening[] = "{\"traceEvents\":[", closing[] = "\n]}\n";

atomic_bool trace_is_on;

/* Guarded by LOCK_TRACE. */
static struct {
    char path[PATH_MAX]; /* the variable's value */
    int file;
    off_t end; /* where the closing brackets begin */
} trace = {.file = -1};

/* These give an errno. Text goes at the end, and is followed by the closing brackets. */
static int extend(const char *separator, const char *text) {
    char all[4096];
    int length = snprintf(all, sizeof all, "%s%s%s", separator, text, closing);
    struct rlimit limit; /* past it, the process would get a fatal signal */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)(trace.end + length) > limit.rlim_cur)
        return EFBIG;
    ssize_t written = pwrite(trace.file, all, length, trace.end);
    if (written != length) return written < 0 ? errno : ENOSPC;
    trace.end += length - (off_t)strlen(closing);
    return 0;
}

/* The lock tells other processes that the file is taken. Opening does not wait for a pipe. */
static int take(const char *path) {
    trace.file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (trace.file < 0) return errno;
    if (flock(trace.file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return EWOULDBLOCK;
    trace.end = 0;
    return ftruncate(trace.file, 0) == 0 ? extend("", opening) : errno;
}

static void close_file(void) {
    if (trace.file >= 0) close(trace.file);
    trace.file = -1;
}

/* If another process is writing name.json, this one writes name.PID.json. */
static int begin(void) {
    int error = take(trace.path);
    if (error == EWOULDBLOCK) {
        close_file();
        const char *dot = strrchr(trace.path, '.');
        if (!dot || strchr(dot, '/')) dot = strchr(trace.path, '\0');
        char own[PATH_MAX + 16];
        snprintf(own, sizeof own, "%.*s.%d%s", (int)(dot - trace.path), trace.path, getpid(), dot);
        error = take(own);
    }
    if (error) close_file();
    return error;
}

/* A thread that was cancelled in a system call would keep the lock. */
static int lock_trace(void) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    lock(LOCK_TRACE);
    return cancel_state;
}

static void unlock_trace(int cancel_state) {
    unlock(LOCK_TRACE);
    pthread_setcancelstate(cancel_state, NULL);
}

mt_status trace_file_open(void) {
    const char *path = setting_text(VARIABLE);
    int error = 0, cancel_state = lock_trace();
    if (strcmp(path ? path : "", trace.path) != 0) {
        close_file();
        int length = snprintf(trace.path, sizeof trace.path, "%s", path ? path : "");
        if (path) error = length < PATH_MAX ? begin() : ENAMETOOLONG;
        if (error) trace.path[0] = '\0';
        trace_is_on = trace.file >= 0;
    }
    unlock_trace(cancel_state);
    if (!error) return MT_OK;
    return fail(MT_ERR_IO, VARIABLE " is \"%.512s\", which cannot be written: %s", path,
                error == EINVAL || error == ENXIO ? "it is not a regular file" : strerror(error));
}

void trace_file_append(const char *event) {
    int error = 0, cancel_state = lock_trace();
    if (trace_is_on && trace.file < 0) error = begin();
    if (trace.file >= 0) {
        error = extend(trace.end > (off_t)strlen(opening) ? ",\n" : "\n", event);
        if (error && ftruncate(trace.file, trace.end) == 0) extend("", "");
    }
    if (error) {
        close_file();
        trace_is_on = false;
    }
    unlock_trace(cancel_state);
    if (error) log_line(MT_LOG_WARNING, "the trace in " VARIABLE " ends: %s", strerror(error));
}

/* A child begins a file of its own, if it ever has an event. */
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, close_file);
}
