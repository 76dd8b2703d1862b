/* Writing a model: its skeleton, with each tensor's values back in place. */
#include <stdio.h>

#include "lib/base/file_error.h"
#include "lib/onnx/model.h"

/* Protobuf's own libraries read no larger a message. */
enum { MOST_FILE_BYTES = INT32_MAX, PIECE_BYTES = 1 << 20 };

/* Where bytes go. Without a file, they are only counted. */
typedef struct {
    replacement *file;
    int64_t size;
    byte_list pending;
} sink;

typedef struct {
    const mt_onnx *model;
    const char *data_name; /* of the file for large tensors, or NULL */
    int64_t *offsets;      /* in that, of each stored tensor; -1 for one that is not there */
} saving;

static mt_status flush(sink *s) {
    const int64_t size = s->pending.count;
    s->pending.count = 0;
    return size == 0 || replacement_write(s->file, s->pending.items, size) ? MT_OK
                                                                           : cannot_save(s->file);
}

static mt_status put_bytes(sink *s, const void *data, int64_t size) {
    s->size += size;
    if (!s->file) return MT_OK;
    TRY(bytes_add(&s->pending, data, size));
    return s->pending.count < PIECE_BYTES ? MT_OK : flush(s);
}

static mt_status put_header(sink *s, int64_t number, wire_kind kind, int64_t content) {
    const header h = wire_header_of(number, kind, content, 1);
    return put_bytes(s, h.bytes, h.size);
}

static int64_t bytes_of(tensor t) {
    return size_of(t) * (int64_t)mt_dtype_size(dtype_of(t));
}

static mt_status put_values(sink *s, tensor t) {
    s->size += bytes_of(t);
    if (!s->file) return MT_OK;
    const int64_t step = PIECE_BYTES / (int64_t)mt_dtype_size(dtype_of(t));
    for (int64_t done = 0; done < size_of(t) && !has_failed(); done += step) {
        const mt_scope scope = mt_scope_begin();
        tensor piece = slice(RESHAPE(CALL(mt_detach, t), -1), 0, done, done + step);
        mt_to_host(piece, bytes_extend(&s->pending, bytes_of(piece)), bytes_of(piece));
        if (mt_scope_end(scope, NULL, NULL) == MT_OK) flush(s);
    }
    return mt_scope_status();
}

static mt_status put_entry(sink *s, const char *key, const char *text) {
    const int64_t sizes[] = {(int64_t)strlen(key), (int64_t)strlen(text)};
    const header first = wire_header_of(ENTRY_KEY, WIRE_BYTES, sizes[0], 1),
                 second = wire_header_of(ENTRY_VALUE, WIRE_BYTES, sizes[1], 1);
    TRY(put_header(s, TENSOR_EXTERNAL, WIRE_BYTES, first.size + second.size + sizes[0] + sizes[1]));
    TRY(put_bytes(s, first.bytes, first.size));
    TRY(put_bytes(s, key, sizes[0]));
    TRY(put_bytes(s, second.bytes, second.size));
    return put_bytes(s, text, sizes[1]);
}

static mt_status put_tensor(const saving *job, sink *s, const stored *t) {
    if (!t || !t->tensor) return mt_scope_status();
    const int64_t offset = job->data_name ? job->offsets[t - job->model->stored.items] : -1;
    if (offset < 0) {
        TRY(put_header(s, TENSOR_RAW, WIRE_BYTES, bytes_of(t->tensor)));
        return put_values(s, t->tensor);
    }
    char digits[2][24];
    snprintf(digits[0], sizeof digits[0], "%" PRId64, offset);
    snprintf(digits[1], sizeof digits[1], "%" PRId64, bytes_of(t->tensor));
    TRY(put_entry(s, "location", job->data_name));
    TRY(put_entry(s, "offset", digits[0]));
    TRY(put_entry(s, "length", digits[1]));
    return put_header(s, TENSOR_LOCATION, WIRE_VARINT, 1);
}

static mt_status put_message(const saving *job, sink *s, message_kind kind, span message) {
    FOR_EACH_FIELD (f, message) {
        const message_kind inner = message_in(kind, &f);
        if (!inner) {
            if (kind != MESSAGE_TENSOR || f.number != TENSOR_INDEX)
                TRY(put_bytes(s, f.whole.at, f.whole.size));
            continue;
        }
        sink counted = {0};
        TRY(put_message(job, &counted, inner, f.bytes));
        TRY(put_header(s, f.number, WIRE_BYTES, counted.size));
        TRY(s->file ? put_message(job, s, inner, f.bytes) : put_bytes(s, NULL, counted.size));
    }
    return kind == MESSAGE_TENSOR ? put_tensor(job, s, stored_for(job->model, message)) : MT_OK;
}

static mt_status put_model(const saving *job, sink *s) {
    return put_message(job, s, MESSAGE_MODEL, skeleton_of(job->model));
}

static mt_status put_data(const saving *job, sink *s) {
    static const uint8_t padding[64];
    FOR_EACH (t, job->model->stored) {
        const bool is_large = size_of(t->tensor) > MOST_HOST_ELEMENTS;
        if (is_large) TRY(put_bytes(s, padding, -s->size & (int64_t)(sizeof padding - 1)));
        job->offsets[t - job->model->stored.items] = is_large ? s->size : -1;
        if (is_large) TRY(put_values(s, t->tensor));
    }
    return MT_OK;
}

/* It leaves the file to be committed. */
static mt_status write_file(const saving *job, mt_status (*put_all)(const saving *, sink *),
                            const char *path, replacement *file) {
    sink counted = {0}, s = {.file = file};
    TRY(put_all(job, &counted));
    if (!replacement_begin(file, path, counted.size)) return cannot_save(file);
    if (put_all(job, &s) == MT_OK) flush(&s);
    free(s.pending.items);
    return mt_scope_status();
}

static mt_status write_files(const mt_onnx *m, const char *path, replacement files[2]) {
    ZEROS(int64_t, offsets, m->stored.count);
    ZEROS(char, data_path, (int64_t)strlen(path) + 6);
    saving job = {m, NULL, offsets};
    sink whole = {0};
    TRY(put_model(&job, &whole));
    if (whole.size > MOST_FILE_BYTES) {
        snprintf(data_path, strlen(path) + 6, "%s.data", path);
        job.data_name = data_path + path_folder_length(data_path);
        TRY(write_file(&job, put_data, data_path, &files[0]));
    }
    TRY(write_file(&job, put_model, path, &files[1]));
    for (int i = job.data_name ? 0 : 1; i < 2; i++)
        if (!replacement_commit(&files[i])) return cannot_save(&files[i]);
    return MT_OK;
}

static mt_status save(mt_onnx *model, const char *path) {
    REQUIRE(model, path);
    TRY(unpack_weights(model));
    replacement files[2] = {NEW_REPLACEMENT, NEW_REPLACEMENT};
    const mt_status status = write_files(model, path, files);
    replacement_end(&files[0]), replacement_end(&files[1]);
    return status;
}

mt_status mt_onnx_save(mt_onnx *model, const char *path) {
    SCOPED(save(model, path));
}
