/* Opening a file, and asking what it holds. */
#include "lib/io/file.h"

#include <errno.h>
#include <stdlib.h>

#include "lib/base/options.h"
#include "lib/io/formats.h"
#include "lib/os/files.h"
#include "lib/runtime/device.h"

static mt_status open_regular_file(mt_file *file) {
    const int error = open_to_read(file->path, &file->descriptor, &file->length);
    if (error == EISDIR)
        return cannot_because("open", file->path, error, "it is a directory; name a file in it");
    if (error == ESPIPE)
        return cannot_because("open", file->path, error,
                              "it is a pipe or a device, not a regular file");
    return error ? cannot("open", file->path, error) : MT_OK;
}

static mt_status read_contents(mt_file *file, unsigned flags) {
    TRY(open_regular_file(file));
    file_start start = {.length = minimum(file->length, sizeof start.bytes - 1)};
    TRY(file_read_bytes(file, 0, start.bytes, start.length));
    if (!(flags & OPENS_A_SHARD) && is_index_of_shards(file->path, &start))
        return shards_read_index(file, &start, flags);
    TRY(recognize_format(file->path, &start, &file->format));
    return (file->format == MT_FILE_NPY ? npy_read_header : safetensors_read_header)(file, &start);
}

typedef struct {
    void *start;
    size_t length;
} mapping;

static void unmap(void *context) {
    mapping *m = context;
    if (m->start) pages_unmap(m->start, m->length);
    free(m);
}

static mt_status map_pages(mt_file *file) {
    mapping *m = malloc(sizeof *m);
    if (!m) return no_memory_for_header(file->path);
    m->length = file->length;
    m->start = pages_map(file->descriptor, m->length);
    mt_status status = !m->start ? cannot("map", file->path, errno)
                                 : mt_wrap(MT_CPU, MT_UINT8, 1, &file->length, NULL, m->start,
                                           MT_WRAP_READ_ONLY, unmap, m, &file->pages);
    if (status != MT_OK) unmap(m);
    return status;
}

mt_status file_open(const char *path, unsigned flags, mt_file **out) {
    REQUIRE(path, out);
    TRY(device_open(MT_CPU));
    size_t path_size = strlen(path) + 1;
    mt_file *file = calloc(1, sizeof *file + path_size);
    if (!file) return no_memory_for_header(path);
    memcpy(file->path, path, path_size);
    mt_status status = read_contents(file, flags);
    if (status == MT_OK && flags & OPENS_MAPPED && file->shards.count == 0)
        status = map_pages(file);
    if (status == MT_OK)
        *out = file;
    else
        mt_file_close(file);
    return status;
}

mt_status mt_file_open(const char *path, mt_file **out) {
    ENTER();
    return file_open(path, OPENS_PLAINLY, out);
}

mt_status mt_file_open_mapped(const char *path, mt_file **out) {
    ENTER();
    return file_open(path, OPENS_MAPPED, out);
}

void mt_file_close(mt_file *file) {
    if (!file) return;
    mt_release(file->pages);
    if (file->descriptor >= 0) descriptor_close(file->descriptor);
    for (int64_t i = 0; i < file->shards.count; i++)
        mt_file_close(file->shards.items[i]);
    free(file->shards.items);
    free(file->header);
    free(file->tensors.items);
    free(file->sizes.items);
    free(file->metadata.items);
    free(file->by_name);
    free(file);
}

static mt_status check_index(const mt_file *file, int64_t index, int64_t count, const char *what) {
    if (index >= 0 && index < count) return MT_OK;
    return fail(MT_ERR_INVALID_ARGUMENT, "index is %" PRId64 ", but the %s of %s number %" PRId64,
                index, what, quoted(file->path).text, count);
}

mt_status mt_file_inspect(const mt_file *file, mt_file_info *info, size_t size) {
    ENTER();
    REQUIRE(file, info);
    REQUIRE_SIZE(size, mt_file_info, 24);
    mt_file_info found = {file->format, file->tensors.count, file->metadata.count};
    give_struct(info, size, &found, sizeof found);
    return MT_OK;
}

mt_status mt_file_tensor(const mt_file *file, int64_t index, mt_file_entry *entry, size_t size) {
    ENTER();
    REQUIRE(file, entry);
    REQUIRE_SIZE(size, mt_file_entry, 32);
    TRY(check_index(file, index, file->tensors.count, "tensors"));
    const file_tensor *t = &file->tensors.items[index];
    mt_file_entry found = {t->name, t->dtype_name, t->type->dtype, t->ndim, file_shape(file, t)};
    give_struct(entry, size, &found, sizeof found);
    return MT_OK;
}

mt_status mt_file_find(const mt_file *file, const char *name, int64_t *index) {
    ENTER();
    REQUIRE(file, name, index);
    const file_tensor *found = file_find(file, name);
    *index = found ? found - file->tensors.items : -1;
    return MT_OK;
}

mt_status mt_file_metadata(const mt_file *file, int64_t index, const char **key,
                           const char **value) {
    ENTER();
    REQUIRE(file, key, value);
    TRY(check_index(file, index, file->metadata.count, "metadata keys"));
    *key = file->metadata.items[index].key;
    *value = file->metadata.items[index].value;
    return MT_OK;
}
