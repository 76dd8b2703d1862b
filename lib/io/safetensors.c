/* Reading and checking a safetensors header:
 *
 *   {"__metadata__": {"key": "value"},
 *    "name": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}}
 */
#include <stdlib.h>

#include "lib/io/formats.h"
#include "lib/io/scanner.h"

#define ROW(constant, name, Element, kind, accumulator, safetensors, ...)                          \
    {safetensors, 8 * sizeof(Element), constant, NULL},

const file_dtype safetensors_dtypes[] = {
    EACH_DTYPE(ROW) /* then those that we lack */
    {"C64", 64, 0, "complex64"},
    {"F8_E4M3", 8, 0, "float8"},
    {"F8_E5M2", 8, 0, "float8"},
    {"F8_E8M0", 8, 0, "float8"},
    {"F8_E4M3FNUZ", 8, 0, "float8"},
    {"F8_E5M2FNUZ", 8, 0, "float8"},
    {"F6_E2M3", 6, 0, "float6"},
    {"F6_E3M2", 6, 0, "float6"},
    {"F4", 4, 0, "float4"},
    {NULL, 0, 0, "unknown"},
};

/* ---- Reading ---- */

enum { DTYPE, SHAPE, OFFSETS, FIELD_COUNT };
static const char *const field_names[] = {"dtype", "shape", "data_offsets"};

typedef struct {
    file_tensor tensor;
    bool has[FIELD_COUNT];
} entry;

static mt_status read_size(scanner *s, void *context) {
    int64_t size;
    TRY(scan_count(s, "a size in the shape", &size));
    ((file_tensor *)context)->ndim++;
    return file_add_size(s->file, size);
}

static mt_status read_offsets(scanner *s, file_tensor *t) {
    const char *wanted = "data_offsets to be [begin, end]";
    if (!scan_take(s, "[")) return scan_expected(s, wanted);
    TRY(scan_count(s, "an offset", &t->begin));
    if (!scan_take(s, ",")) return scan_expected(s, wanted);
    TRY(scan_count(s, "an offset", &t->end));
    return scan_take(s, "]") ? MT_OK : scan_expected(s, wanted);
}

static mt_status read_field(scanner *s, void *context) {
    entry *e = context;
    const char *key;
    TRY(json_key(s, &key));
    int field = 0;
    while (field < FIELD_COUNT && strcmp(key, field_names[field]) != 0)
        field++;
    if (field == FIELD_COUNT) return json_skip(s); /* as the format's own reader does */
    if (e->has[field])
        return bad_file(s->file->path, "has a malformed header: tensor %s has a duplicate \"%s\"",
                        quoted(e->tensor.name).text, key);
    e->has[field] = true;
    if (field == DTYPE) return json_string(s, &e->tensor.dtype_name);
    return field == SHAPE ? scan_list(s, "[]", read_size, &e->tensor) : read_offsets(s, &e->tensor);
}

static mt_status read_tensor(scanner *s, const char *name) {
    entry e = {.tensor = {.name = name, .first_size = (int32_t)s->file->sizes.count}};
    TRY(scan_list(s, "{}", read_field, &e));
    for (int field = 0; field < FIELD_COUNT; field++)
        if (!e.has[field])
            return bad_file(s->file->path, "has a malformed header: tensor %s lacks \"%s\"",
                            quoted(name).text, field_names[field]);
    e.tensor.type = dtype_in_format(safetensors_dtypes, e.tensor.dtype_name);
    return file_add_tensor(s->file, &e.tensor);
}

static mt_status read_metadata_item(scanner *s, UNUSED void *unused) {
    const char *key, *value;
    TRY(json_key(s, &key));
    TRY(json_string(s, &value));
    return file_add_metadata(s->file, key, value);
}

static mt_status read_metadata(scanner *s, bool *has_metadata) {
    if (*has_metadata) return bad_file(s->file->path, "has a duplicate " METADATA_NAME);
    *has_metadata = true;
    return scan_take(s, "null") ? MT_OK : scan_list(s, "{}", read_metadata_item, NULL);
}

static mt_status read_member(scanner *s, void *has_metadata) {
    const char *name;
    TRY(json_key(s, &name));
    s->subject = name;
    TRY(strcmp(name, METADATA_NAME) == 0 ? read_metadata(s, has_metadata) : read_tensor(s, name));
    s->subject = NULL;
    return MT_OK;
}

/* ---- Checking ---- */

#define BAD_OFFSETS "has bad offsets: tensor %s is at [%" PRId64 ", %" PRId64 "], "

static mt_status check_extent(const mt_file *file, const file_tensor *t) {
    int64_t bits;
    TRY(file_count_bits(file, t, &bits));
    if (t->end < t->begin)
        return bad_file(file->path, BAD_OFFSETS "which ends before it begins", quoted(t->name).text,
                        t->begin, t->end);
    if (t->type->bits == 0 || (bits % 8 == 0 && bits / 8 == t->end - t->begin)) return MT_OK;
    return bad_file(file->path, BAD_OFFSETS "but %s of shape %s takes %" PRId64 " %s",
                    quoted(t->name).text, t->begin, t->end, t->type->name,
                    file_shape_text(file, t).text, bits % 8 ? bits : bits / 8,
                    bits % 8 ? "bits, which is no whole number of bytes" : "bytes");
}

static int compare_offsets(const void *first, const void *second) {
    const file_tensor *a = *(const file_tensor *const *)first,
                      *b = *(const file_tensor *const *)second;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

/* Every byte belongs to just one tensor, so that a file can neither hide data nor inflate. */
static mt_status check_tiling(const mt_file *file, const file_tensor *const *in_order) {
    int64_t covered = 0;
    for (int64_t i = 0; i < file->tensors.count; i++) {
        const file_tensor *t = in_order[i];
        TRY(check_extent(file, t));
        if (t->begin < covered)
            return bad_file(file->path, BAD_OFFSETS "which overlaps %s", quoted(t->name).text,
                            t->begin, t->end, quoted(in_order[i - 1]->name).text);
        if (t->begin > covered)
            return bad_file(file->path, BAD_OFFSETS "which leaves a hole from %" PRId64,
                            quoted(t->name).text, t->begin, t->end, covered);
        covered = t->end;
    }
    int64_t spare = file->length - file->data_start - covered;
    if (spare <= 0) return file_check_data_size(file, covered);
    return bad_file(file->path, "has bad offsets: its last %" PRId64 " bytes belong to no tensor",
                    spare);
}

static mt_status check_offsets(const mt_file *file) {
    const file_tensor **in_order = file_sorted(file, compare_offsets);
    if (!in_order) return no_memory_for_header(file->path);
    mt_status status = check_tiling(file, in_order);
    free(in_order);
    return status;
}

mt_status safetensors_read_header(mt_file *file, const file_start *start) {
    uint64_t size;
    memcpy(&size, start->bytes, sizeof size);
    TRY(file_read_header(file, sizeof size, size, SAFETENSORS_HEADER_LIMIT));
    scanner s = scanner_of(file, sizeof size);
    bool has_metadata = false;
    TRY(scan_list(&s, "{}", read_member, &has_metadata));
    TRY(scan_end(&s));
    TRY(file_index(file));
    return check_offsets(file);
}
