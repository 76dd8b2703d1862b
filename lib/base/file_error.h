/* Failures that name a file. */
#ifndef LIB_BASE_FILE_ERROR_H
#define LIB_BASE_FILE_ERROR_H

#include <errno.h>
#include <string.h>

#include "lib/base/writer.h"
#include "lib/os/replacement.h"
#include "lib/os/system.h"

/* For a fault in the contents. The format is a literal that goes on from the file's name. */
#define bad_file(path, format, ...) fail(MT_ERR_IO, "%s " format, quoted(path).text, ##__VA_ARGS__)

static inline mt_status status_of_errno(int number) {
    return number == ENOMEM ? MT_ERR_OUT_OF_MEMORY : MT_ERR_IO;
}

/* cannot open "a.npy": it is not a regular file */
static inline mt_status cannot_because(const char *action, const char *path, int number,
                                       const char *reason) {
    const mt_status status = status_of_errno(number);
    error_record(status, "cannot %s %s: %s", action, quoted(path).text, reason);
    error_set_errno(number);
    return status;
}

/* The same in the system's words for an errno. */
static inline mt_status cannot(const char *action, const char *path, int number) {
    return cannot_because(action, path, number, error_text(number));
}

static inline mt_status cannot_save(const replacement *r) {
    return cannot_because(r->action, r->path, r->error,
                          r->reason ? r->reason : error_text(r->error));
}

static inline mt_status no_memory_for_header(const char *path) {
    return fail(MT_ERR_OUT_OF_MEMORY, "out of host memory for the header of %s", quoted(path).text);
}

#endif
