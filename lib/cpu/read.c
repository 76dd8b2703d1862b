/* Reading a file on several threads. From the page cache, the time goes into copying and into
 * faulting in the destination, and both scale. */
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/cpu/cpu.h"
#include "lib/cpu/pool.h"

enum { UNIT_BYTES = 64 << 10, BYTES_PER_THREAD = 128 << 10 };

typedef struct {
    int descriptor;
    int64_t offset, size;
    char *data;
    atomic_int *error;
} reading;

static void read_units(const void *context, int64_t begin, int64_t end, int32_t worker) {
    (void)worker;
    const reading *r = context;
    int64_t at = begin * UNIT_BYTES, stop = minimum(end * UNIT_BYTES, r->size);
    while (at < stop && *r->error == 0) {
        ssize_t count = pread(r->descriptor, r->data + at, stop - at, r->offset + at);
        if (count > 0)
            at += count;
        else if (count == 0 || errno != EINTR)
            *r->error = count == 0 ? EOF : errno;
    }
}

int cpu_read_file(int descriptor, int64_t offset, char *data, int64_t size) {
    atomic_int error = 0;
    reading r = {descriptor, offset, size, data, &error};
    int cancel_state; /* pread is a cancellation point, and the loop is on this stack */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    parallel_for(cpu_threads_for(size, BYTES_PER_THREAD), divide_up(size, UNIT_BYTES), INT64_MAX,
                 read_units, &r);
    pthread_setcancelstate(cancel_state, NULL);
    return error;
}
