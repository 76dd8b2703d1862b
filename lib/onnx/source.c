/* Reading a file through a window. */
#include "lib/onnx/source.h"

#include <stdio.h>
#include <string.h>

#include "lib/base/file_error.h"
#include "lib/os/files.h"

enum { LEAST_READ = 1 << 14 };

static mt_status cannot_read(int error) {
    const mt_status status = status_of_errno(error);
    error_record(status, "it cannot be read: %s",
                 error == EOF      ? "it has shrunk"
                 : error == ESPIPE ? "it is no regular file"
                                   : error_text(error));
    error_set_errno(error == EOF ? 0 : error);
    return status;
}

mt_status source_open(source *s, const char *path) {
    *s = (source){path, .descriptor = -1, .buffer = malloc(WINDOW_BYTES)};
    if (!s->buffer) return no_memory_for("a file's window");
    const int error = open_to_read(path, &s->descriptor, &s->size);
    return error ? cannot_read(error) : MT_OK;
}

static bool is_within(const char *file, const char *folder) {
    file_path resolved;
    if (path_resolve(folder, &resolved) != 0) return false;
    const size_t length = strlen(resolved.text);
    return strncmp(file, resolved.text, length) == 0 &&
           (is_separator(file[length - 1]) || is_separator(file[length]));
}

/* A model hub's cache links each file into one folder of blobs. So the folder that the model is
 * really in counts as its own too. */
static bool is_in_folder_of(const char *file, const char *model) {
    file_path folder;
    snprintf(folder.text, PATH_BYTES, "%.*s.", path_folder_length(model), model);
    if (is_within(file, folder.text)) return true;
    if (path_resolve(model, &folder) != 0) return false;
    folder.text[path_folder_length(folder.text)] = '\0';
    return is_within(file, folder.text);
}

mt_status source_open_beside(source *s, const source *model, span location) {
    *s = (source){.descriptor = -1};
    if (!model->path) return fail(MT_ERR_IO, "a model from memory has no folder; load its file");
    char path[PATH_BYTES];
    const int start = path_folder_length(model->path);
    if (location.size == 0 || location.size >= PATH_BYTES - start)
        return damaged("the file's name is missing, or too long");
    snprintf(path, sizeof path, "%.*s%.*s", start, model->path, (int)location.size, location.at);
    if (!path_escapes(path + start)) {
        file_path resolved;
        const int error = path_resolve(path, &resolved);
        if (error) return cannot_read(error);
        if (is_in_folder_of(resolved.text, model->path)) {
            const mt_status status = source_open(s, resolved.text);
            s->path = NULL;
            return status;
        }
    }
    return fail(MT_ERR_IO, "it is outside the model's folder, which is not allowed");
}

void source_close(source *s) {
    if (s->descriptor >= 0) descriptor_close(s->descriptor);
    free(s->buffer);
}

const uint8_t *source_view(source *s, int64_t offset, int64_t size) {
    if (offset < s->window_start || offset + size > s->window_start + s->window.size) {
        const int64_t wanted = size > LEAST_READ ? size : LEAST_READ,
                      count = wanted < s->size - offset ? wanted : s->size - offset;
        const int error = read_at(s->descriptor, s->buffer, count, offset);
        s->window = (span){s->buffer, error ? 0 : count}, s->window_start = offset;
        if (error) return cannot_read(error), NULL;
    }
    return s->window.at + (offset - s->window_start);
}

mt_status source_copy(source *s, int64_t offset, int64_t size, void *out) {
    if (size > LEAST_READ && s->descriptor >= 0) {
        const int error = read_at(s->descriptor, out, size, offset);
        return error ? cannot_read(error) : MT_OK;
    }
    const uint8_t *bytes = source_view(s, offset, size);
    return bytes ? (memcpy(out, bytes, size), MT_OK) : MT_ERR_IO;
}

mt_status source_append(source *s, int64_t offset, int64_t size, byte_list *list) {
    uint8_t *room = bytes_extend(list, size);
    return room ? source_copy(s, offset, size, room) : MT_ERR_OUT_OF_MEMORY;
}
