/* A file's table of contents: building it from a header, and looking things up in it. */
#include <stdio.h>
#include <stdlib.h>

#include "lib/io/file.h"
#include "lib/runtime/backend.h"

mt_status file_read_spans(const mt_file *file, const file_span *spans, int64_t count) {
    int error = read_spans(file->descriptor, spans, count);
    if (error == EOF) return bad_file(file->path, "was truncated after it was opened");
    return error ? cannot("read", file->path, error) : MT_OK;
}

mt_status file_read_bytes(const mt_file *file, int64_t offset, void *data, int64_t size) {
    return file_read_spans(file, &(file_span){offset, size, data}, 1);
}

mt_status file_read_header(mt_file *file, int64_t offset, uint64_t size, int64_t limit) {
    if (size > (uint64_t)limit)
        return bad_file(file->path,
                        "has too large a header: it claims %" PRIu64
                        " bytes, and the limit is %" PRId64,
                        size, limit);
    file->data_start = offset + (int64_t)size;
    if (file->data_start > file->length)
        return bad_file(file->path,
                        "is truncated: it has %" PRId64 " bytes, but its header ends at %" PRId64,
                        file->length, file->data_start);
    file->header = malloc(size + 1);
    if (!file->header) return no_memory_for_header(file->path);
    file->header[size] = '\0';
    return file_read_bytes(file, offset, file->header, (int64_t)size);
}

mt_status file_add_size(mt_file *file, int64_t size) {
    APPEND(file->sizes, size);
    return MT_OK;
}

mt_status file_add_tensor(mt_file *file, const file_tensor *tensor) {
    APPEND(file->tensors, *tensor);
    return MT_OK;
}

mt_status file_add_metadata(mt_file *file, const char *key, const char *value) {
    APPEND(file->metadata, (metadata_item){key, value});
    return MT_OK;
}

mt_status file_add_shard(mt_file *file, mt_file *shard) {
    APPEND(file->shards, shard); // NOLINT(bugprone-sizeof-expression)
    return MT_OK;
}

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const file_tensor *const *)a)->name, (*(const file_tensor *const *)b)->name);
}

static int compare_keys(const void *a, const void *b) {
    return strcmp(((const metadata_item *)a)->key, ((const metadata_item *)b)->key);
}

const file_tensor **file_sorted(const mt_file *file, int (*compare)(const void *, const void *)) {
    const file_tensor **sorted = calloc(file->tensors.count + 1, sizeof(file_tensor *));
    if (!sorted) return NULL;
    for (int64_t i = 0; i < file->tensors.count; i++)
        sorted[i] = &file->tensors.items[i];
    qsort(sorted, file->tensors.count, sizeof(file_tensor *), compare);
    return sorted;
}

mt_status file_index(mt_file *file) {
    const file_tensor **sorted = file->by_name = file_sorted(file, compare_names);
    if (!sorted) return no_memory_for_header(file->path);
    for (int64_t i = 1; i < file->tensors.count; i++)
        if (compare_names(&sorted[i - 1], &sorted[i]) == 0)
            return bad_file(file->path, "has a duplicate tensor name, %s",
                            quoted(sorted[i]->name).text);

    metadata_item *items = file->metadata.items;
    if (items) qsort(items, file->metadata.count, sizeof *items, compare_keys);
    for (int64_t i = 1; items && i < file->metadata.count; i++)
        if (compare_keys(&items[i - 1], &items[i]) == 0)
            return bad_file(file->path, "has a duplicate metadata key, %s",
                            quoted(items[i].key).text);
    return MT_OK;
}

const file_tensor *file_find(const mt_file *file, const char *name) {
    const file_tensor *wanted = &(file_tensor){.name = name};
    const file_tensor *const *found =
        bsearch(&wanted, file->by_name, file->tensors.count, sizeof(file_tensor *), compare_names);
    return found ? *found : NULL;
}

const int64_t *file_shape(const mt_file *file, const file_tensor *tensor) {
    static const int64_t no_sizes[1];
    return tensor->ndim > 0 ? file->sizes.items + tensor->first_size : no_sizes;
}

mt_status file_count_bits(const mt_file *file, const file_tensor *tensor, int64_t *bits) {
    const int64_t *shape = file_shape(file, tensor);
    bool overflows = false, is_empty = false;
    int64_t count = 1;
    for (int32_t axis = 0; axis < tensor->ndim; axis++) {
        overflows |= __builtin_mul_overflow(count, shape[axis], &count);
        is_empty |= shape[axis] == 0;
    }
    overflows |= __builtin_mul_overflow(count, tensor->type->bits, bits);
    if (!overflows || is_empty) return MT_OK;
    return bad_file(file->path, "has a shape whose size overflows: %s is %s",
                    file_tensor_title(file, tensor).text, file_shape_text(file, tensor).text);
}

mt_status file_check_data_size(const mt_file *file, int64_t size) {
    int64_t present = file->length - file->data_start;
    if (size <= present) return MT_OK;
    return bad_file(file->path,
                    "is truncated: it has %" PRId64 " bytes of data, but its header describes "
                    "%" PRId64,
                    present, size);
}

phrase file_tensor_title(const mt_file *file, const file_tensor *tensor) {
    phrase title = {"the array"};
    if (file->format != MT_FILE_NPY)
        snprintf(title.text, sizeof title.text, "tensor %.180s", quoted(tensor->name).text);
    return title;
}

phrase file_shape_text(const mt_file *file, const file_tensor *tensor) {
    phrase shape = text_of_list(minimum(tensor->ndim, MT_MAX_DIMS), file_shape(file, tensor));
    if (tensor->ndim > MT_MAX_DIMS) memcpy(strchr(shape.text, ']'), ", ...]", sizeof ", ...]");
    return shape;
}
