/* DLPack from C. The structs are declared here as a user's dlpack.h would declare them, apart from
 * the library's own declarations, and after its header. */
#include "tests/support/guarded.h"

typedef struct {
    void *data;
    struct {
        enum {
            kDLCPU = 1,
            kDLCUDA = 2,
            kDLCUDAHost = 3,
            kDLROCM = 10,
            kDLCUDAManaged = 13
        } device_type;
        int32_t device_id;
    } device;
    int32_t ndim;
    struct {
        uint8_t code, bits;
        uint16_t lanes;
    } dtype;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} DLTensor;

typedef struct DLManagedTensor {
    DLTensor dl_tensor;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensor *self);
} DLManagedTensor;

typedef struct DLManagedTensorVersioned {
    struct {
        uint32_t major, minor;
    } version;
    void *manager_ctx;
    void (*deleter)(struct DLManagedTensorVersioned *self);
    uint64_t flags;
    DLTensor dl_tensor;
} DLManagedTensorVersioned;

enum { READ_ONLY = 1, IS_COPIED = 2 };

static DLManagedTensorVersioned *exported(const mt_tensor *t, mt_copy_mode mode) {
    DLManagedTensorVersioned *managed;
    OK(mt_to_dlpack(t, device, mode, &managed));
    return managed;
}

TEST(EVERY_DEVICE, an_export_describes_the_tensor_and_keeps_it_alive) {
    const int codes[] = {2, 2, 2, 4, 0, 0, 1, 6, 0, 0, 1, 1, 1};
    for (int i = 0; i < COUNT(all_dtypes); i++) {
        mt_tensor *t = MADE(mt_transpose, filled(all_dtypes[i], SHAPE(1, 3), 1));
        DLManagedTensorVersioned *managed = exported(t, MT_COPY_NEVER);
        DLTensor d = managed->dl_tensor;
        CHECK(managed->version.major == 1 && managed->flags == 0);
        CHECK((char *)d.data + d.byte_offset == mt_tensor_data(t));
        CHECK(d.device.device_type == (device == MT_CPU ? kDLCPU : kDLCUDA) &&
              d.device.device_id == 0);
        CHECK(d.dtype.code == codes[i] && d.dtype.bits == 8 * mt_dtype_size(all_dtypes[i]) &&
              d.dtype.lanes == 1);
        release_all();
        CHECK(d.ndim == 2 && d.shape[0] == 3 && d.shape[1] == 1 && d.strides[0] == 1);
        CHECK(memory_of(device).in_use > 0);
        HOLDS(MADE(mt_from_dlpack, managed, MT_COPY_NEVER), SHAPE(3, 1), 1, 1, 1);
        release_all();
        EQUAL(memory_of(device).in_use, 0);
    }
}

TEST(EVERY_DEVICE, any_layout_makes_the_round_trip) {
    for (int i = 0; i < 100; i++) {
        shape s = random_shape(MT_MAX_DIMS, 500);
        mt_tensor *t = guarded_random(all_dtypes[i % COUNT(all_dtypes)], s, ANY_INPUT).tensor;
        DLManagedTensor *legacy;
        OK(mt_to_dlpack_legacy(t, i % 3 ? device : MT_CPU, MT_COPY_IF_NEEDED, &legacy));
        for (int32_t axis = 0; axis < s.ndim; axis++)
            CHECK(legacy->dl_tensor.strides[axis] >= 0);
        CHECK((legacy->dl_tensor.data == NULL) == (size_of(s) == 0));
        mt_tensor *back =
            MADE(mt_from_dlpack_legacy, legacy, i % 2 ? MT_COPY_ALWAYS : MT_COPY_NEVER);
        HAS_SHAPE(back, s);
        CHECK(same_bytes(back, t));
        release_all();
    }
}

static uint64_t flags_of(const mt_tensor *t, mt_copy_mode mode) {
    DLManagedTensorVersioned *managed = exported(t, mode);
    uint64_t flags = managed->flags;
    CHECK((managed->dl_tensor.data != mt_tensor_data(t)) == !!(flags & IS_COPIED));
    managed->deleter(managed);
    return flags;
}

TEST(EVERY_DEVICE, what_cannot_be_shared_safely_is_copied_or_refused) {
    mt_tensor *t = counting(MT_INT32, SHAPE(3)),
              *reversed = MADE(mt_slice, t, 0, -1, INT64_MIN, -1);
    mt_tensor *fixed = MADE(mt_wrap, device, MT_INT32, 1, SHAPE(3).sizes, NULL, mt_tensor_data(t),
                            MT_WRAP_READ_ONLY, NULL, NULL);
    EQUAL(flags_of(fixed, MT_COPY_NEVER), READ_ONLY);
    EQUAL(flags_of(fixed, MT_COPY_ALWAYS), IS_COPIED);
    EQUAL(flags_of(reversed, MT_COPY_IF_NEEDED), IS_COPIED);
    EQUAL(flags_of(MADE(mt_slice, reversed, 0, 0, 1, 1), MT_COPY_NEVER), 0);
    EQUAL(flags_of(MADE(mt_broadcast_to, t, 2, SHAPE(2, 3).sizes), MT_COPY_NEVER), READ_ONLY);

    DLManagedTensorVersioned *managed = NULL;
    DLManagedTensor *legacy = NULL;
    REFUSED(mt_to_dlpack(reversed, device, MT_COPY_NEVER, &managed), MT_ERR_INVALID_ARGUMENT,
            "negative strides");
    REFUSED(mt_to_dlpack_legacy(fixed, device, MT_COPY_NEVER, &legacy), MT_ERR_INVALID_ARGUMENT,
            "read-only");
    REFUSED(mt_to_dlpack(t, device, 3, &managed), MT_ERR_INVALID_ARGUMENT, "3 is not a copy mode");
    CHECK(!managed && !legacy);
    OK(mt_to_dlpack_legacy(fixed, device, MT_COPY_IF_NEEDED, &legacy));
    OK(mt_fill(MADE(mt_from_dlpack_legacy, legacy, MT_COPY_NEVER), 9));
    REFUSED(mt_fill(MADE(mt_from_dlpack, exported(fixed, MT_COPY_NEVER), MT_COPY_NEVER), 9),
            MT_ERR_INVALID_ARGUMENT, "read-only");
    HOLDS(t, SHAPE(3), 0, 1, 2);
}

static int deletions;

static void count_deletion(DLManagedTensorVersioned *self) {
    (void)self;
    deletions++;
}

/* Two int32s, 5 and 6, that start at `offset` in memory of the device. */
static DLManagedTensorVersioned foreign(int offset) {
    static int64_t two = 2;
    char bytes[16] = {0};
    memcpy(bytes + offset, (int32_t[]){5, 6}, 8);
    void *data =
        mt_tensor_data(MADE(mt_from_host, device, MT_UINT8, 1, SHAPE(16).sizes, bytes, 16));
    return (DLManagedTensorVersioned){.version = {1, 99},
                                      .deleter = count_deletion,
                                      .dl_tensor = {data,
                                                    {device == MT_CPU ? kDLCUDAHost : kDLCUDA, 0},
                                                    1,
                                                    {0, 32, 1},
                                                    &two,
                                                    NULL,
                                                    offset}};
}

TEST(EVERY_DEVICE, an_import_is_deleted_once_when_it_is_done_with) {
    DLManagedTensorVersioned aligned = foreign(4), misaligned = foreign(3);
    mt_tensor *t, *view;
    OK(mt_from_dlpack(&aligned, MT_COPY_IF_NEEDED, &t));
    OK(mt_select(t, 0, 1, &view));
    mt_release(t);
    HOLDS(view, SCALAR, 6);
    EQUAL(deletions, 0);
    mt_release(view);
    EQUAL(deletions, 1);

    HOLDS(MADE(mt_from_dlpack, &misaligned, MT_COPY_IF_NEEDED), SHAPE(2), 5, 6);
    misaligned.dl_tensor.strides = (int64_t[]){-1};
    misaligned.dl_tensor.byte_offset += 4;
    HOLDS(MADE(mt_from_dlpack, &misaligned, MT_COPY_ALWAYS), SHAPE(2), 6, 5);
    aligned.deleter = NULL;
    HOLDS(MADE(mt_from_dlpack, &aligned, MT_COPY_NEVER), SHAPE(2), 5, 6);
    release_all();
    EQUAL(deletions, 3);
}

#define REFUSED_WITH(change, status, words)                                                        \
    do {                                                                                           \
        DLManagedTensorVersioned managed = foreign(0);                                             \
        managed.change;                                                                            \
        REFUSED(mt_from_dlpack(&managed, mode, &out), status, words);                              \
    } while (0)

TEST(EVERY_DEVICE, a_refused_import_stays_the_callers) {
    mt_tensor *out = NULL;
    for (mt_copy_mode mode = MT_COPY_IF_NEEDED; mode <= MT_COPY_ALWAYS; mode++) {
        REFUSED_WITH(version.major = 2, MT_ERR_INVALID_ARGUMENT, "version 2.99 is unknown");
        REFUSED_WITH(dl_tensor.device.device_type = kDLROCM, MT_ERR_INVALID_ARGUMENT, "(10, 0)");
        REFUSED_WITH(dl_tensor.dtype.bits = 128, MT_ERR_DTYPE, "int128 is no dtype");
        REFUSED_WITH(dl_tensor.dtype.lanes = 4, MT_ERR_DTYPE, "4 lanes");
        REFUSED_WITH(dl_tensor.ndim = 9, MT_ERR_SHAPE, "not 9");
        REFUSED_WITH(dl_tensor.shape = NULL, MT_ERR_INVALID_ARGUMENT, "shape is NULL");
        REFUSED_WITH(dl_tensor.data = NULL, MT_ERR_INVALID_ARGUMENT, "data is NULL");
        if (mode == MT_COPY_NEVER)
            REFUSED_WITH(dl_tensor.byte_offset = 1, MT_ERR_INVALID_ARGUMENT, "not aligned");
    }
    DLManagedTensorVersioned vast = foreign(1); /* misaligned, so copied by strides in bytes */
    vast.dl_tensor.strides = (int64_t[]){INT64_MAX / 2};
    REFUSED(mt_from_dlpack(&vast, MT_COPY_IF_NEEDED, &out), MT_ERR_SHAPE, "are too large");
    REFUSED(mt_from_dlpack(&vast, 3, &out), MT_ERR_INVALID_ARGUMENT, "3 is not a copy mode");
    CHECK(!out && deletions == 0);
}

TEST(EVERY_DEVICE, a_long_chain_of_loans_ends_without_deep_recursion) {
    mt_tensor *t;
    OK(mt_full(device, MT_FLOAT32, 0, NULL, 1, &t));
    for (int i = 0; i < (device == MT_CPU ? 200000 : 100); i++) {
        DLManagedTensorVersioned *managed = exported(t, MT_COPY_NEVER);
        mt_release(t);
        OK(mt_from_dlpack(managed, MT_COPY_NEVER, &t));
    }
    CHECK(memory_of(device).in_use > 0);
    mt_release(t);
    EQUAL(memory_of(device).in_use, 0);
}

TEST(SIMULATED_GPU, managed_memory_comes_in_on_its_own_gpu) {
    setenv("CUDASIM_DEVICES", "name=A;name=B", 1);
    device = MT_GPU(1);
    DLManagedTensorVersioned *managed = exported(counting(MT_INT32, SHAPE(2)), MT_COPY_NEVER);
    managed->dl_tensor.device.device_type = kDLCUDAManaged;
    managed->dl_tensor.device.device_id = 0;
    const mt_tensor *t = MADE(mt_from_dlpack, managed, MT_COPY_NEVER);
    EQUAL(mt_tensor_device(t), MT_GPU(1));
    HOLDS(t, SHAPE(2), 0, 1);
}

/* A second tensor over the same memory stands for the other library. */
TEST(EVERY_DEVICE, the_backward_pass_sees_writes_through_a_loan) {
    for (int way = 0; way < 3 * COUNT(float_dtypes); way++) {
        const mt_dtype dtype = float_dtypes[way / 3];
        mt_tensor *w = filled(dtype, SHAPE(7, 9), 1), *x = counting(dtype, SHAPE(7, 9)),
                  *theirs = way % 3 ? MADE(mt_from_dlpack, exported(x, 0), 0) : NULL;
        OK(mt_set_requires_gradient(w, true));
        mt_tensor *y = MADE(mt_multiply, w, way % 3 == 2 ? theirs : x);
        if (!theirs) theirs = MADE(mt_from_dlpack, exported(x, 0), 0);
        mt_tensor *last = MADE(mt_select, MADE(mt_select, way % 3 == 2 ? x : theirs, 0, 6), 0, 8);
        OK(mt_fill(last, 0));
        REFUSED(mt_backward(y, w), MT_ERR_GRADIENT, "an address that shares it");
        OK(mt_fill(last, 62));
        OK(mt_backward(y, w));
        CHECK(same_bytes(MADE(mt_tensor_gradient, w), x));
    }
}
