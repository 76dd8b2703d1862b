/* Writing arrays to a file. */
#include "lib/io/save.h"

#include "lib/base/file_error.h"
#include "lib/base/log.h"
#include "lib/io/staging.h"
#include "lib/tensor/primitives.h"
#include "lib/tensor/tensor.h"

mt_status save_begin(replacement *r, const char *path, uint64_t size) {
    TRY(refuse_in_graph("write a file", "save between its runs"));
    if (!replacement_begin(r, path, size)) return cannot_save(r);
    if (r->error)
        log_line(MT_LOG_WARNING, "%s does not keep its group or permissions: %s", quoted(path).text,
                 error_text(r->error));
    return MT_OK;
}

mt_status save_write(replacement *r, const void *data, size_t size) {
    return replacement_write(r, data, size) ? MT_OK : cannot_save(r);
}

mt_status save_commit(replacement *r) {
    return replacement_commit(r) ? MT_OK : cannot_save(r);
}

static mt_status write_chunk(const array *chunk, const array *buffer, void *context) {
    TRY(array_to_host(chunk, buffer->data));
    if (buffer->dtype == MT_BOOL)
        for (char *at = buffer->data, *end = at + buffer->size; at < end; at++)
            *at = *at != 0;
    return save_write(context, buffer->data, array_bytes(buffer));
}

mt_status save_write_tensor(replacement *r, const mt_tensor *t) {
    TRY(tensor_prepare_read(t));
    const array *a = &t->array;
    PROFILE_OPERAND("t", a);
    if (a->size == 0) return MT_OK;
    if (is_plain_memory(a) && a->dtype != MT_BOOL) return save_write(r, a->data, array_bytes(a));
    return stage_in_chunks(a, write_chunk, r);
}

mt_status mt_save_bytes(const char *path, const void *data, size_t size) {
    ENTER();
    REQUIRE(path);
    if (size > 0) REQUIRE(data);
    REPLACEMENT(file);
    TRY(save_begin(&file, path, size));
    TRY(save_write(&file, data, size));
    return save_commit(&file);
}
