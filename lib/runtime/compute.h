/* What a back end computes. It gets jobs, which have been checked, and never sees a tensor.
 *
 * A job that may need scratch memory is first planned. The plan follows from the job's shapes,
 * strides and options, and declares that memory. Planning may try a library's kernel, which
 * allocates and waits. Executing neither allocates nor waits, and may be repeated with
 * other addresses, if they are aligned and coincide as the first did. */
#ifndef LIB_RUNTIME_COMPUTE_H
#define LIB_RUNTIME_COMPUTE_H

#include "kernels/common/chain_job.h"
#include "kernels/common/digest.h"
#include "kernels/common/layer_jobs.h"
#include "kernels/common/ordering_jobs.h"
#include "kernels/common/resampling.h"
#include "kernels/common/training_jobs.h"
#include "lib/base/error.h"
#include "lib/runtime/allocator.h"

/* X(p, name), for a name_job. `p` is a prefix for functions' names. */
/* clang-format off */
#define EACH_SIMPLE_JOB(X, p) \
    X(p, copy) X(p, fill) X(p, random) X(p, elementwise) X(p, softmax) X(p, update) \
    X(p, search) X(p, dropout) X(p, chain) X(p, lookup)
#define EACH_PLANNED_JOB(X, p) \
    X(p, reduce) X(p, matmul) X(p, conv) X(p, pooling) X(p, pooling_gradient) X(p, batch_norm) \
    X(p, norm_training) X(p, digest) X(p, index) X(p, sort) X(p, scan) X(p, row_norm) \
    X(p, attention) X(p, rope) X(p, resample) X(p, range)
/* A back end without these leaves the work to simpler operations. */
#define EACH_OPTIONAL_JOB(X, p) X(p, cross_entropy)

/* These are no back end's. */
#define EACH_HOST_JOB(X, p) X(p, transfer) X(p, shuffle)

#define EACH_JOB(X, p) \
    EACH_SIMPLE_JOB(X, p) EACH_PLANNED_JOB(X, p) EACH_OPTIONAL_JOB(X, p) EACH_HOST_JOB(X, p)
/* clang-format on */

#define JOB_KIND(p, name) p##name,
typedef enum { EACH_JOB(JOB_KIND, JOB_) JOB_KINDS } job_kind;
#undef JOB_KIND

/* Bytes from another device to the job's. One that lags is only queued, from pinned memory. */
typedef struct {
    char *out;
    const char *in;
    size_t bytes;
    mt_device source;
    bool lags;
} transfer_job;

/* On the CPU: turns 64 random bits for each place into a permutation. */
typedef struct {
    uint64_t *places;
    int64_t count;
} shuffle_job;

/* `shared` bytes, and then `each` more for every one of the CPU's threads that takes part. */
typedef struct {
    int64_t shared, each;
    int32_t threads;
} scratch_size;

/* It may be for fewer threads than the plan wanted, which changes no result. */
typedef struct {
    char *data;
    int32_t threads;
} scratch_space;

/* Room for either, in turn. */
static inline scratch_size scratch_for_either(scratch_size a, scratch_size b) {
    return (scratch_size){maximum(a.shared, b.shared), maximum(a.each, b.each),
                          (int32_t)maximum(a.threads, b.threads)};
}

static inline scratch_space scratch_after(scratch_space space, int64_t bytes) {
    return (scratch_space){space.data + bytes, space.threads};
}

typedef struct {
    scratch_size scratch;
    const char *purpose; /* of the scratch, for the message if there is no room; or NULL */
    _Alignas(16) char details[3072];
} job_plan;

/* A plan's details, as the back end's own type. */
#define DETAILS(type, plan)                                                                        \
    ((type *)(plan)->details + /* NOLINT(bugprone-macro-parentheses) */                            \
     0 * sizeof(struct {                                                                           \
         _Static_assert(sizeof(type) <= sizeof(plan)->details, #type);                             \
         char c;                                                                                   \
     }))

/* A back end declares and lists its functions with these, so it does not link if it lacks one. */
#define DECLARE_SIMPLE(p, name) mt_status p##name(mt_device device, const name##_job *job);
#define DECLARE_PLANNED(p, name)                                                                   \
    mt_status p##plan_##name(mt_device device, const name##_job *job, job_plan *plan);             \
    mt_status p##name(mt_device device, const name##_job *job, const job_plan *plan,               \
                      scratch_space space);
#define DECLARE_JOBS(p) EACH_SIMPLE_JOB(DECLARE_SIMPLE, p) EACH_PLANNED_JOB(DECLARE_PLANNED, p)
#define DECLARE_OPTIONAL_JOBS(p) EACH_OPTIONAL_JOB(DECLARE_PLANNED, p)
#define SIMPLE_ENTRY(p, name) .name = p##name,
#define PLANNED_ENTRY(p, name) .name = p##name, .plan_##name = p##plan_##name,
#define JOB_ENTRIES(p) EACH_SIMPLE_JOB(SIMPLE_ENTRY, p) EACH_PLANNED_JOB(PLANNED_ENTRY, p)
#define OPTIONAL_JOB_ENTRIES(p) EACH_OPTIONAL_JOB(PLANNED_ENTRY, p)

#define SIMPLE_FIELD(p, name) mt_status (*(name))(mt_device, const name##_job *);
#define PLANNED_FIELD(p, name)                                                                     \
    mt_status (*plan_##name)(mt_device, const name##_job *, job_plan *);                           \
    mt_status (*(name))(mt_device, const name##_job *, const job_plan *, scratch_space);
typedef struct {
    EACH_SIMPLE_JOB(SIMPLE_FIELD, )
    EACH_PLANNED_JOB(PLANNED_FIELD, )
    EACH_OPTIONAL_JOB(PLANNED_FIELD, )
    bool takes_halves;         /* in scatters, norm_training, and softmax, with any strides */
    bool measures_norms_alone; /* statistics need no rough mean, and fill the job's table */
    bool chains_integers;      /* a chain may cast to and from those of up to four bytes */
    bool activates;            /* in products and convolutions, with any activation */
    bool joins_updates;        /* an update job may have several parameters */
    bool (*softmax_takes)(int64_t lines, int64_t length, int64_t stride);
    /* Whether matmul can take a matrix in place. NULL if it takes any strides, in batches too. */
    bool (*matmul_takes)(const matrix *operand, int64_t rows, int64_t columns);

    /* These give what later jobs like this one may carry as `packed`, and read only its filter, or
     * its b. They serve where the first two say so, as the second does for any that is to be
     * quantised. The first is NULL if a plain copy is always as good. */
    bool (*packs_filter)(const conv_job *job);
    bool (*packs_matrix)(const matmul_job *job);
    mt_status (*pack_filter)(const conv_job *job, block **packed);
    uint64_t (*filter_form)(const conv_job *job); /* a digest of what pack_filter would choose */
    mt_status (*pack_matrix)(mt_device device, const matmul_job *job, block **packed);
    /* Between a quantised matrix that it has packed, and rows in the device's memory. */
    mt_status (*export_matrix)(mt_device device, const void *packed, const quantized_rows *rows);
    mt_status (*import_matrix)(mt_device device, const quantized_rows *rows, block **packed);
} compute_functions;

extern const compute_functions cpu_compute, cuda_compute;

static inline const compute_functions *compute_of(mt_device device) {
    return device == MT_CPU ? &cpu_compute : &cuda_compute;
}

/* compute_name(device, job) plans a job if it must, and runs it on an open device. While the thread
 * records a graph, that keeps the job instead. */
EACH_JOB(DECLARE_SIMPLE, compute_)

/* The same steps apart, for a job of any kind. One that needs no plan takes NULL. */
bool job_needs_plan(job_kind kind);
mt_status job_make_plan(job_kind kind, mt_device device, const void *job, job_plan *plan);
mt_status job_execute(job_kind kind, mt_device device, const void *job, const job_plan *plan,
                      scratch_space space);
mt_status job_compute(job_kind kind, mt_device device, const void *job);

/* Records that a value is out of range. On a GPU, the call that was given it has long returned. */
mt_status refuse_value(const range_check *check, int64_t value, mt_device device);
void name_operation(range_check *check); /* the current call, unless it has one */

/* Makes a walk over axes, outermost those on which `operand` takes the longest strides. */
void walk_in_memory_order(walk *w, walk_axis *axes, int32_t count, int operand);

#endif
