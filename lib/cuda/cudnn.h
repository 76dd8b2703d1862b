/* cuDNN: its functions, loading it, and its errors. */
#ifndef LIB_CUDA_CUDNN_H
#define LIB_CUDA_CUDNN_H

#include "lib/cuda/dnn.h"
#include CUDNN_HEADER /* the build gives the path of cudnn_graph.h */

#include "lib/cuda/gpu.h"

#define EACH_CUDNN_FUNCTION(X)                                                                     \
    X(cudnnGetVersion)                                                                             \
    X(cudnnGetCudartVersion)                                                                       \
    X(cudnnGetErrorString)                                                                         \
    X(cudnnGetLastErrorString)                                                                     \
    X(cudnnCreate)                                                                                 \
    X(cudnnDestroy)                                                                                \
    X(cudnnSetStream)                                                                              \
    X(cudnnBackendCreateDescriptor)                                                                \
    X(cudnnBackendDestroyDescriptor)                                                               \
    X(cudnnBackendSetAttribute)                                                                    \
    X(cudnnBackendGetAttribute)                                                                    \
    X(cudnnBackendFinalize)                                                                        \
    X(cudnnBackendExecute)

typedef struct {
#define DECLARE(name) __typeof__(name) *(name);
    EACH_CUDNN_FUNCTION(DECLARE)
#undef DECLARE
    const char *path;
    int version; /* 10000 · major + 100 · minor + patch */
    int cuda;    /* that it was built with: 1000 · major + 10 · minor */
} cudnn_table;

/* Valid once dnn_load has succeeded. */
extern cudnn_table cudnn;

/* Loads the library, unless that is done, and checks that it suits the GPU. It may log. */
mt_status dnn_load(const gpu *g);

/* MT_OK, or records what went wrong and its cure. */
mt_status dnn_check(const gpu *g, const char *function, cudnnStatus_t status);
#define CUDNN(g, function, ...) dnn_check(g, #function, cudnn.function(__VA_ARGS__))

/* Records that the files of this cuDNN do not belong together, as `symptom` shows. */
mt_status dnn_fail_mismatched(const char *symptom);

typedef cudnnBackendDescriptor_t descriptor;

typedef struct {
    engine_choice choice;
    int64_t declined;                   /* how many better plans have refused to run */
    descriptor plan, configuration;     /* NULL with NO_ENGINE */
    descriptor pack;                    /* of the last run, or NULL */
    void *packed[MOST_DNN_TENSORS + 1]; /* the pack's operands and workspace */
} dnn_plan;

/* No other thread may be using the handle. A failed `make` leaves nothing to destroy. */
mt_status dnn_plan_make(const gpu *g, cudnnHandle_t handle, const dnn_problem *p, int64_t declined,
                        dnn_plan *plan);
mt_status dnn_plan_run(const gpu *g, cudnnHandle_t handle, dnn_plan *plan,
                       char *const data[MOST_DNN_TENSORS], void *workspace, bool *ran);
void dnn_plan_destroy(dnn_plan *plan);

#endif
