/* Reading the index of a sharded model, which makes one table of contents from those of its files:
 *
 *   {"weight_map": {"name": "model-00001-of-00002.safetensors"}}
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/file_error.h"
#include "lib/io/formats.h"
#include "lib/io/scanner.h"
#include "lib/os/paths.h"

typedef struct {
    unsigned flags;
    size_t folder_length; /* of the index's path, with the last slash */
    bool has_map;
} index_reader;

static mt_status find_shard(mt_file *index, const index_reader *r, const char *name,
                            const mt_file **out) {
    for (int64_t i = index->shards.count - 1; i >= 0; i--) {
        *out = index->shards.items[i];
        if (strcmp((*out)->path + r->folder_length, name) == 0) return MT_OK;
    }
    if (path_escapes(name))
        return bad_file(index->path, "names a shard outside its folder, %s", quoted(name).text);
    const size_t size = r->folder_length + strlen(name) + 1;
    char *path = malloc(size);
    if (!path) return no_memory_for_header(index->path);
    snprintf(path, size, "%.*s%s", (int)r->folder_length, index->path, name);
    mt_file *shard = NULL;
    mt_status status = file_open(path, r->flags | OPENS_A_SHARD, &shard);
    free(path);
    if (status == MT_OK) status = file_add_shard(index, shard);
    if (status != MT_OK) mt_file_close(shard);
    *out = shard;
    return status;
}

static mt_status read_entry(scanner *s, void *reader) {
    const char *name, *shard_name;
    TRY(json_key(s, &name));
    TRY(json_string(s, &shard_name));
    const mt_file *shard;
    TRY(find_shard(s->file, reader, shard_name, &shard));
    const file_tensor *found = shard->format == MT_FILE_SAFETENSORS ? file_find(shard, name) : NULL;
    if (!found)
        return bad_file(s->file->path, "puts tensor %s in %s, which lacks it", quoted(name).text,
                        quoted(shard_name).text);
    file_tensor tensor = *found;
    tensor.shard = shard, tensor.first_size = (int32_t)s->file->sizes.count;
    for (int32_t axis = 0; axis < found->ndim; axis++)
        TRY(file_add_size(s->file, file_shape(shard, found)[axis]));
    return file_add_tensor(s->file, &tensor);
}

static mt_status read_member(scanner *s, void *reader) {
    const char *key;
    TRY(json_key(s, &key));
    if (strcmp(key, "weight_map") != 0) return json_skip(s);
    ((index_reader *)reader)->has_map = true;
    return scan_list(s, "{}", read_entry, reader);
}

mt_status shards_read_index(mt_file *file, const file_start *start, unsigned flags) {
    const char *text = start->bytes;
    text_skip(&text, BYTE_ORDER_MARK);
    const int64_t offset = text - start->bytes;
    TRY(file_read_header(file, offset, file->length - offset, SAFETENSORS_HEADER_LIMIT));
    scanner s = scanner_of(file, offset);
    index_reader reader = {flags, path_folder_length(file->path), false};
    TRY(scan_list(&s, "{}", read_member, &reader));
    TRY(scan_end(&s));
    if (!reader.has_map) return bad_file(file->path, "has no \"weight_map\"");
    const mt_file *first = file->shards.count > 0 ? file->shards.items[0] : NULL;
    for (int64_t i = 0; first && i < first->metadata.count; i++)
        TRY(file_add_metadata(file, first->metadata.items[i].key, first->metadata.items[i].value));
    return file_index(file);
}
