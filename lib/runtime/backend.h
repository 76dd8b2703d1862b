/* What a kind of device must provide, besides compute.h's jobs. Every function that fails has
 * recorded why, unless noted. */
#ifndef LIB_RUNTIME_BACKEND_H
#define LIB_RUNTIME_BACKEND_H

#include "kernels/common/shared.h"
#include "lib/base/text.h"
#include "lib/runtime/allocator.h"

enum { MAX_GPUS = 64, MAX_DEVICES = 1 + MAX_GPUS };

typedef struct {
    phrase description;
    int32_t multiprocessors;
    memory_bounds memory;
} device_info;

/* A communicator joins one GPU of each rank of a group. Its calls are queued on that GPU's stream.
 * None of them waits for another rank: after joining or a collective, poll until it is idle. */
typedef struct communicator communicator;

typedef struct {
    char bytes[128];
} communicator_id;

typedef struct {
    /* Makes a new name, for all ranks to join. */
    mt_status (*name)(mt_device device, communicator_id *name);
    mt_status (*join)(mt_device device, const communicator_id *name, int32_t rank, int32_t ranks,
                      communicator **out);
    /* Unless it is idle, its work is abandoned. */
    void (*leave)(mt_device device, communicator *c, bool is_idle);
    /* These take what an mt_transport's do. */
    mt_status (*all_reduce)(mt_device device, communicator *c, void *data, int32_t count,
                            mt_dtype dtype, mt_group_op op);
    mt_status (*broadcast)(mt_device device, communicator *c, void *data, int32_t nbytes,
                           int32_t root);
    /* Whether the stream has finished. It does not wait, because work that failed never ends. */
    mt_status (*poll)(mt_device device, communicator *c, bool *is_idle);
} communicator_functions;

typedef struct {
    char *to;
    const char *from;
    int64_t bytes;
} block_move;

/* What differs between the runs of some jobs whose addresses are fixed. Only the moves' addresses
 * and the values themselves may change from run to run. */
typedef struct {
    block_move *before, *after; /* on the GPU */
    int64_t before_count, after_count;
    block_move values; /* from the host, before; whole words of 8 bytes */
} graph_ports;

/* Jobs on a GPU, as one CUDA graph. */
typedef struct captured_jobs captured_jobs;

typedef struct {
    /* It rises when a library's plan or handle goes, after which jobs should be planned again. */
    uint64_t (*losses)(mt_device device);

    /* The ports on their own, for jobs that run one by one. */
    mt_status (*enter)(mt_device device, const graph_ports *ports);
    mt_status (*leave)(mt_device device, const graph_ports *ports);

    /* `execute` executes jobs that have been planned. None of them runs yet. */
    mt_status (*capture)(mt_device device, const graph_ports *ports,
                         mt_status (*execute)(void *context), void *context, captured_jobs **out);
    /* It does nothing, and says so, if a kernel that they need has gone. */
    mt_status (*launch)(mt_device device, const captured_jobs *jobs, const graph_ports *ports,
                        bool *ran);
    void (*release)(mt_device device, captured_jobs *jobs);
} capture_functions;

typedef struct {
    /* Asks about a device without starting it. */
    mt_status (*inspect)(mt_device device, device_info *info);
    /* Sets what it knows. It may ask for free memory only if the device is open. */
    mt_status (*properties)(mt_device device, bool is_open, mt_device_properties *properties);
    /* For two GPUs that have been inspected. */
    mt_status (*peer_access)(mt_device device, mt_device peer, int32_t *possible);
    /* Starts the device, or checks cheaply that it still works. All below need it to have run. */
    mt_status (*open)(mt_device device);
    /* Undoes `open`, if it ran. None of the device's memory is in use or cached. */
    void (*close)(mt_device device);
    /* Both wait for the device's work. The first also reports a bad value that it met, as do
     * transfers and waits for events. The second leaves that for a caller who can be told. */
    mt_status (*synchronize)(mt_device device);
    mt_status (*drain)(mt_device device);

    /* These are for GPUs only. The first drains other libraries' streams too. */
    mt_status (*synchronize_all)(mt_device device);
    mt_status (*find_owner)(const void *address, mt_device *owner); /* it needs no open device */
    mt_status (*stream_get)(mt_device device, void **stream);
    mt_status (*stream_follow)(mt_device device, void *stream);
    mt_status (*stream_set)(mt_device device, void *const *stream); /* NULL for our own */
    mt_status (*event_record)(mt_device device, void **event);
    mt_status (*event_wait)(mt_device device, void *event);
    mt_status (*event_elapsed)(mt_device device, void *start, void *end, double *seconds);
    void (*event_free)(mt_device device, void *event);
    mt_status (*allocate_pinned)(mt_device device, size_t size, void **data);
    void (*free_pinned)(mt_device device, void *data);
    mt_status (*upload_later)(mt_device device, void *to, const void *pinned, size_t size);
    /* In order with the work of both GPUs. */
    mt_status (*copy_from_peer)(mt_device device, void *to, mt_device peer, const void *from,
                                size_t size);

    /* MT_ERR_OUT_OF_MEMORY is not recorded: the allocator may retry, and has the figures. */
    mt_status (*allocate)(mt_device device, size_t size, void **data);
    void (*free)(mt_device device, void *data, size_t size);
    /* Refuses a caller's memory that is not the device's. NULL where that cannot be known. */
    mt_status (*check_memory)(mt_device device, const char *begin, size_t size);
    /* Both are done with the host's memory on return. */
    mt_status (*upload)(mt_device device, void *to, const void *host, size_t size);
    mt_status (*download)(mt_device device, void *host, const void *from, size_t size);

    /* Both are NULL for the CPU. So is the second in a build without NCCL's header. */
    const capture_functions *captures;
    const communicator_functions *communicators;
} backend;

extern const backend cpu_backend, cuda_backend;

static inline const backend *backend_of(mt_device device) {
    return device == MT_CPU ? &cpu_backend : &cuda_backend;
}

#endif
