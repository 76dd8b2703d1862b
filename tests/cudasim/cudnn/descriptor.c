/* Descriptors. The real library sees each call first, and only what it accepts is recorded. */
#include "tests/cudasim/cudnn/proxy.h"

#include <string.h>

enum { MOST_LISTED = 256, MOST_NOTES = 64 };

/* Without a GPU the real library leaks as it plans. A caller's leaks show in cudasim_live. */
#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/lsan_interface.h>
#define IGNORE_LEAKS(on) ((on) ? __lsan_disable() : __lsan_enable())
#else
#define IGNORE_LEAKS(on) ((void)0)
#endif

/* The real library's verdict, counted as a refusal if it blames the caller. */
#define VERDICT(call) (IGNORE_LEAKS(true), verdict(call))
#define REAL(function, ...) VERDICT(sim_real()->function(__VA_ARGS__))

static cudnnStatus_t verdict(cudnnStatus_t status) {
    IGNORE_LEAKS(false);
    if (CUDNN_STATUS_CATEGORY(status) != CUDNN_STATUS_BAD_PARAM) return status;
    char reason[400];
    cudnnGetLastErrorString(reason, sizeof reason);
    sim_refuse("the real cuDNN gave %s: %s", cudnnGetErrorString(status), reason);
    return status;
}

cudnnStatus_t sim_check_descriptor(const sim_descriptor *descriptor) {
    SIM_REQUIRE(sim_object_at(SIM_DESCRIPTOR, descriptor), CUDNN_STATUS_BAD_PARAM,
                "%p is not a descriptor", (const void *)descriptor);
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t descriptorType,
                                           cudnnBackendDescriptor_t *descriptor) {
    SIM_ENTER(SIM_NOTHING);
    SIM_REQUIRE(descriptor, CUDNN_STATUS_BAD_PARAM, "descriptor is NULL");
    cudnnBackendDescriptor_t real;
    SIM_TRY(REAL(cudnnBackendCreateDescriptor, descriptorType, &real));
    sim_descriptor *d = sim_object_create(SIM_DESCRIPTOR, sizeof *d);
    d->object.context = NULL; /* it is the host's memory, and outlives any context */
    d->real = real;
    d->type = descriptorType;
    *descriptor = d;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
    SIM_ENTER_TO_DESTROY();
    sim_descriptor *d = descriptor;
    SIM_TRY(sim_check_descriptor(d));
    SIM_TRY(REAL(cudnnBackendDestroyDescriptor, d->real));
    sim_cudnn.plans_alive -= d->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && d->finalized;
    sim_object_destroy(&d->object);
    return entry_;
}

static cudnnStatus_t unwrap(int64_t count, sim_descriptor *const *list,
                            cudnnBackendDescriptor_t real[MOST_LISTED]) {
    SIM_REQUIRE(count <= MOST_LISTED && (list || count <= 0), CUDNN_STATUS_BAD_PARAM,
                "the list is NULL, or longer than is simulated");
    for (int64_t i = 0; i < count; i++) {
        SIM_TRY(sim_check_descriptor(list[i]));
        real[i] = list[i]->real;
    }
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t record_list(void *to, int64_t most, int64_t count, const void *values) {
    SIM_REQUIRE(count <= most, CUDNN_STATUS_NOT_SUPPORTED, "so long a list is not simulated");
    memcpy(to, values, count * sizeof(int64_t));
    return CUDNN_STATUS_SUCCESS;
}

/* The engine's number and its notes, with those that a test adds. */
static cudnnStatus_t read_engine(cudnnBackendDescriptor_t engine, int64_t *number, uint64_t *mask) {
    cudnnBackendNumericalNote_t notes[MOST_NOTES];
    int64_t count;
    SIM_TRY(REAL(cudnnBackendGetAttribute, engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64,
                 1, &count, number));
    SIM_TRY(REAL(cudnnBackendGetAttribute, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                 CUDNN_TYPE_NUMERICAL_NOTE, MOST_NOTES, &count, notes));
    *mask = sim_setting("CUDASIM_CUDNN_NOTES", 0);
    if (*number == (int64_t)sim_setting("CUDASIM_CUDNN_STRICT", -1)) *mask |= 1 << 9;
    for (int64_t i = 0; i < count; i++)
        *mask |= UINT64_C(1) << notes[i];
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t record_engine(sim_descriptor *plan, const sim_descriptor *configuration) {
    cudnnBackendDescriptor_t engine;
    int64_t count;
    SIM_TRY(REAL(cudnnBackendCreateDescriptor, CUDNN_BACKEND_ENGINE_DESCRIPTOR, &engine));
    cudnnStatus_t status =
        REAL(cudnnBackendGetAttribute, configuration->real, CUDNN_ATTR_ENGINECFG_ENGINE,
             CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine);
    if (!status) status = read_engine(engine, &plan->engine, &plan->notes);
    sim_real()->cudnnBackendDestroyDescriptor(engine);
    plan->operation = configuration->operation;
    return status;
}

#define IN_ANY_PASS(forward, data, filter)                                                         \
    CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_##forward                                             \
        : case CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_##data                                    \
        : case CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_##filter

static cudnnStatus_t record_link(sim_descriptor *d, cudnnBackendAttributeName_t name,
                                 const sim_descriptor *other) {
    sim_operation *op = &d->operation;
    switch (name) {
    case IN_ANY_PASS(X, DX, X): op->tensors[SIM_X] = other->tensor; break;
    case IN_ANY_PASS(W, W, DW): op->tensors[SIM_W] = other->tensor; break;
    case IN_ANY_PASS(Y, DY, DY): op->tensors[SIM_Y] = other->tensor; break;
    case IN_ANY_PASS(CONV_DESC, CONV_DESC, CONV_DESC): op->windows = other->windows; break;
    case CUDNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR:
    case CUDNN_ATTR_OPERATION_REDUCTION_DESC:
    case CUDNN_ATTR_OPERATION_MATMUL_DESC:
        d->step.type = d->type, d->step.mode = other->step.mode, d->step.axis = other->step.axis;
        d->step.keeps_nan = other->step.keeps_nan,
        d->step.takes_largest = other->step.takes_largest;
        break;
    case CUDNN_ATTR_OPERATION_MATMUL_ADESC:
    case CUDNN_ATTR_OPERATION_REDUCTION_XDESC:
    case CUDNN_ATTR_OPERATION_POINTWISE_XDESC: d->step.in = other->tensor; break;
    case CUDNN_ATTR_OPERATION_MATMUL_BDESC:
    case CUDNN_ATTR_OPERATION_POINTWISE_BDESC: d->step.addend = other->tensor; break;
    case CUDNN_ATTR_OPERATION_POINTWISE_TDESC: d->step.condition = other->tensor; break;
    case CUDNN_ATTR_OPERATION_MATMUL_CDESC:
    case CUDNN_ATTR_OPERATION_REDUCTION_YDESC:
    case CUDNN_ATTR_OPERATION_POINTWISE_YDESC: d->step.out = other->tensor; break;
    case CUDNN_ATTR_OPERATIONGRAPH_OPS: *op = other->operation; break;
    case CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH:
        *op = other->operation;
        d->handle = other->handle;
        break;
    case CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG: return record_engine(d, other);
    default: SIM_REQUIRE(false, CUDNN_STATUS_NOT_SUPPORTED, "attribute %d is not simulated", name);
    }
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t record_step(sim_operation *op, const sim_descriptor *d) {
    sim_tensor *result = &op->tensors[op->output];
    SIM_REQUIRE(
        d->type == CUDNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR &&
            op->step_count < SIM_MOST_STEPS &&
            (d->step.mode == CUDNN_POINTWISE_ADD || d->step.mode == CUDNN_POINTWISE_RELU_FWD) &&
            d->step.in.id == result->id && result->is_virtual,
        CUDNN_STATUS_NOT_SUPPORTED, "only a short chain of additions and ReLU is simulated");
    op->steps[op->step_count++] = d->step;
    *result = d->step.out;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t record(sim_descriptor *d, cudnnBackendAttributeName_t name,
                            cudnnBackendAttributeType_t type, int64_t count, const void *values) {
    const sim_format *real_format = type == CUDNN_TYPE_FLOAT ? &sim_float32 : &sim_float64;
    switch (name) {
    case CUDNN_ATTR_TENSOR_UNIQUE_ID: return record_list(&d->tensor.id, 1, count, values);
    case CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT:
        return record_list(&d->tensor.alignment, 1, count, values);
    case CUDNN_ATTR_TENSOR_DIMENSIONS:
        d->tensor.ndim = count;
        return record_list(d->tensor.sizes, SIM_MOST_DIMS, count, values);
    case CUDNN_ATTR_TENSOR_STRIDES:
        return record_list(d->tensor.strides, SIM_MOST_DIMS, count, values);
    case CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES:
        return record_list(d->windows.strides, SIM_MOST_DIMS, count, values);
    case CUDNN_ATTR_CONVOLUTION_DILATIONS:
        return record_list(d->windows.dilations, SIM_MOST_DIMS, count, values);
    case CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS:
        return record_list(d->windows.before, SIM_MOST_DIMS, count, values);
    case CUDNN_ATTR_CONVOLUTION_POST_PADDINGS:
        return record_list(d->windows.after, SIM_MOST_DIMS, count, values);
    case CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS:
        d->pack.id_count = count;
        return record_list(d->pack.ids, SIM_MOST_POINTERS, count, values);
    case CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS:
        d->pack.pointer_count = count;
        return record_list(d->pack.pointers, SIM_MOST_POINTERS, count, values);
    case CUDNN_ATTR_VARIANT_PACK_WORKSPACE:
        return record_list(&d->pack.workspace, 1, count, values);
    case CUDNN_ATTR_TENSOR_DATA_TYPE: d->tensor.type = *(const cudnnDataType_t *)values; break;
    case CUDNN_ATTR_TENSOR_IS_VIRTUAL: d->tensor.is_virtual = *(const bool *)values; break;
    case CUDNN_ATTR_TENSOR_IS_BY_VALUE: d->tensor.is_by_value = *(const bool *)values; break;
    case CUDNN_ATTR_POINTWISE_AXIS: return record_list(&d->step.axis, 1, count, values);
    case CUDNN_ATTR_REDUCTION_OPERATOR:
        d->step.takes_largest = *(const int *)values == CUDNN_REDUCE_TENSOR_MAX;
        SIM_REQUIRE(d->step.takes_largest || *(const int *)values == CUDNN_REDUCE_TENSOR_ADD,
                    CUDNN_STATUS_NOT_SUPPORTED, "this reduction is not simulated");
        break;
    case CUDNN_ATTR_POINTWISE_MODE: d->step.mode = *(const cudnnPointwiseMode_t *)values; break;
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    case CUDNN_ATTR_POINTWISE_NAN_PROPAGATION:
        d->step.keeps_nan = *(const cudnnNanPropagation_t *)values == CUDNN_PROPAGATE_NAN;
        break;
#pragma GCC diagnostic pop
    case CUDNN_ATTR_MATMUL_COMP_TYPE:
    case CUDNN_ATTR_REDUCTION_COMP_TYPE:
    case CUDNN_ATTR_POINTWISE_MATH_PREC:
        SIM_REQUIRE(*(const cudnnDataType_t *)values == CUDNN_DATA_FLOAT ||
                        !sim_format_of(*(const cudnnDataType_t *)values),
                    CUDNN_STATUS_NOT_SUPPORTED, "only steps in float32 or integers are simulated");
        break;
    case CUDNN_ATTR_CONVOLUTION_COMP_TYPE:
        d->windows.compute_type = *(const cudnnDataType_t *)values;
        break;
    case CUDNN_ATTR_CONVOLUTION_CONV_MODE:
        d->windows.mode = *(const cudnnConvolutionMode_t *)values;
        break;
    case IN_ANY_PASS(ALPHA, ALPHA, ALPHA):
        d->operation.alpha = sim_load(real_format, values);
        break;
    case IN_ANY_PASS(BETA, BETA, BETA): d->operation.beta = sim_load(real_format, values); break;
    case CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS: /* the tensors' shapes say as much */
    case CUDNN_ATTR_ENGINEHEUR_MODE: break;
    default: SIM_REQUIRE(false, CUDNN_STATUS_NOT_SUPPORTED, "attribute %d is not simulated", name);
    }
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t set_handle(sim_descriptor *d, cudnnBackendAttributeName_t name, int64_t count,
                                const cudnnHandle_t *handle) {
    bool belongs = d->type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR
                       ? name == CUDNN_ATTR_OPERATIONGRAPH_HANDLE
                       : name == CUDNN_ATTR_EXECUTION_PLAN_HANDLE &&
                             d->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR;
    SIM_REQUIRE(belongs && count == 1 && handle && !d->finalized, CUDNN_STATUS_BAD_PARAM,
                "attribute %d of this descriptor takes no handle", name);
    SIM_TRY(sim_check_dnn_handle(*handle));
    d->handle = *handle;
    d->context = sim_current();
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t elementCount, const void *arrayOfElements) {
    SIM_ENTER(SIM_NOTHING);
    sim_descriptor *d = descriptor;
    SIM_TRY(sim_check_descriptor(d));
    if (attributeType == CUDNN_TYPE_HANDLE)
        return set_handle(d, attributeName, elementCount, arrayOfElements);
    if (attributeType != CUDNN_TYPE_BACKEND_DESCRIPTOR) {
        SIM_TRY(REAL(cudnnBackendSetAttribute, d->real, attributeName, attributeType, elementCount,
                     arrayOfElements));
        return record(d, attributeName, attributeType, elementCount, arrayOfElements);
    }
    SIM_REQUIRE(elementCount == 1 ||
                    (elementCount > 1 && attributeName == CUDNN_ATTR_OPERATIONGRAPH_OPS),
                CUDNN_STATUS_NOT_SUPPORTED, "such a list is not simulated");
    sim_descriptor *const *others = arrayOfElements;
    cudnnBackendDescriptor_t real[MOST_LISTED];
    SIM_TRY(unwrap(elementCount, others, real));
    SIM_TRY(
        REAL(cudnnBackendSetAttribute, d->real, attributeName, attributeType, elementCount, real));
    if (others[0]->type == CUDNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR) {
        SIM_REQUIRE(elementCount <= SIM_MOST_NODES, CUDNN_STATUS_NOT_SUPPORTED,
                    "so large a graph is not simulated");
        for (int64_t i = 0; i < elementCount; i++)
            d->operation.steps[d->operation.node_count++] = others[i]->step;
        return CUDNN_STATUS_SUCCESS;
    }
    SIM_TRY(record_link(d, attributeName, others[0]));
    for (int64_t i = 1; i < elementCount; i++)
        SIM_TRY(record_step(&d->operation, others[i]));
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t finalize_plan(sim_descriptor *d) {
    int64_t count;
    SIM_TRY(sim_check_dnn_handle(d->handle));
    /* Refused here, because without a GPU the real library declines to plan for them. */
    SIM_REQUIRE(sim_current()->capability / 10 != 12 || (d->engine != 58 && d->engine != 63),
                CUDNN_STATUS_NOT_SUPPORTED, "engine %d may read out of bounds on this device",
                (int)d->engine);
    SIM_TRY(VERDICT(sim_real_describe_device(d->real, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP)));
    const cudnnStatus_t status = REAL(cudnnBackendFinalize, d->real);
    char reason[400];
    cudnnGetLastErrorString(reason, sizeof reason);
    if (status == CUDNN_STATUS_EXECUTION_FAILED_CUDA_DRIVER && strstr(reason, "LoadData")) {
        d->workspace =
            4096; /* It compiled the engine, which the stub cannot load. This is made up. */
    } else {
        SIM_TRY(status);
        SIM_TRY(REAL(cudnnBackendGetAttribute, d->real, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
                     CUDNN_TYPE_INT64, 1, &count, &d->workspace));
    }
    d->finalized = true;
    sim_cudnn.plans_made++;
    sim_cudnn.plans_alive++;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
    SIM_ENTER(SIM_NOTHING);
    sim_descriptor *d = descriptor;
    SIM_TRY(sim_check_descriptor(d));
    switch (d->type) {
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR: d->operation.output = SIM_Y; break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR:
        d->operation.output = SIM_X;
        break;
    case CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR:
        d->operation.output = SIM_W;
        break;
    case CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR: SIM_TRY(sim_check_dnn_handle(d->handle)); break;
    case CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR:
        SIM_TRY(sim_check_dnn_handle(d->handle));
        SIM_TRY(VERDICT(sim_real_describe_device(d->real, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP)));
        break;
    case CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR: return finalize_plan(d);
    default: break;
    }
    SIM_TRY(REAL(cudnnBackendFinalize, d->real));
    d->finalized = true;
    return CUDNN_STATUS_SUCCESS;
}

static cudnnStatus_t get_notes(const sim_descriptor *engine, int64_t most, int64_t *count,
                               cudnnBackendNumericalNote_t *notes) {
    int64_t number;
    uint64_t mask;
    SIM_TRY(read_engine(engine->real, &number, &mask));
    *count = 0;
    for (int note = 0; note < MOST_NOTES; note++)
        if (mask >> note & 1 && *count < most) notes[(*count)++] = note;
    return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendGetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attributeName,
                                       cudnnBackendAttributeType_t attributeType,
                                       int64_t requestedElementCount, int64_t *elementCount,
                                       void *arrayOfElements) {
    SIM_ENTER(SIM_NOTHING);
    const sim_descriptor *d = descriptor;
    SIM_TRY(sim_check_descriptor(d));
    if (attributeName == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE && d->finalized) {
        *elementCount = 1,
        *(int64_t *)arrayOfElements = d->workspace; /* the real plan may have failed to load */
        return CUDNN_STATUS_SUCCESS;
    }
    bool wraps = attributeType == CUDNN_TYPE_BACKEND_DESCRIPTOR && arrayOfElements;
    sim_descriptor *const *list = arrayOfElements;
    cudnnBackendDescriptor_t real[MOST_LISTED];
    if (wraps) SIM_TRY(unwrap(requestedElementCount, list, real));
    SIM_TRY(REAL(cudnnBackendGetAttribute, d->real, attributeName, attributeType,
                 requestedElementCount, elementCount, wraps ? real : arrayOfElements));
    for (int64_t i = 0; wraps && i < requestedElementCount; i++)
        list[i]->operation = d->operation;
    if (!arrayOfElements || !elementCount) return CUDNN_STATUS_SUCCESS;
    if (attributeName == CUDNN_ATTR_ENGINEHEUR_RESULTS &&
        sim_setting("CUDASIM_CUDNN_NO_ENGINES", 0))
        *elementCount = 0;
    if (attributeName == CUDNN_ATTR_ENGINE_NUMERICAL_NOTE)
        return get_notes(d, requestedElementCount, elementCount, arrayOfElements);
    return CUDNN_STATUS_SUCCESS;
}
