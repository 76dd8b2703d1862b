/* Reading and checking a .npy header, as Python 2 or 3 wrote it:
 *
 *   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
 *
 * Version 3 differs from 2 only in the encoding of structured dtypes' names, which go unread. */
#include "lib/io/formats.h"
#include "lib/io/scanner.h"

#define ROW(constant, name, Element, kind, accumulator, safetensors, npy, ...)                     \
    {npy, 8 * sizeof(Element), sizeof(npy) > 1 ? (constant) : 0, "not a plain number"},

const file_dtype npy_dtypes[] = {
    EACH_DTYPE(ROW) /* then another name, and those that we lack */
    {"?", 8, MT_BOOL, NULL},
    {"f16", 128, 0, "float128"},
    {"c8", 64, 0, "complex64"},
    {"c16", 128, 0, "complex128"},
    {"V2", 16, 0, "raw bytes, which is how NumPy saves bfloat16, since .npy has none"},
    {NULL, 0, 0, "not a plain number"},
};

enum { DESCR, FORTRAN_ORDER, SHAPE, FIELD_COUNT };
static const char *const field_names[] = {"descr", "fortran_order", "shape"};

typedef struct {
    file_tensor tensor;
    bool has[FIELD_COUNT], has_objects;
} description;

static bool is_at_string(scanner *s) {
    char first = scan_peek(s), quote = s->at[first == 'u']; /* Python 2's u'text' */
    return quote == '\'' || quote == '"';
}

/* Escapes stay as they are: no string that matters has one. */
static mt_status read_string(scanner *s, const char **text) {
    if (!is_at_string(s)) return scan_expected(s, "a string");
    s->at += *s->at == 'u';
    char quote = *s->at++;
    *text = s->at;
    for (; *s->at != quote; s->at++) {
        s->at += *s->at == '\\';
        if (*s->at == '\0') return scan_expected(s, "the rest of a string");
    }
    *s->at++ = '\0';
    return MT_OK;
}

static mt_status read_count(scanner *s, int64_t *count) {
    TRY(scan_count(s, "a size in the shape", count));
    s->at += *s->at == 'L'; /* Python 2's long */
    return MT_OK;
}

static mt_status read_size(scanner *s, void *context) {
    int64_t size;
    TRY(read_count(s, &size));
    ((file_tensor *)context)->ndim++;
    return file_add_size(s->file, size);
}

/* A structured dtype is lists and tuples of strings and sizes. Only its objects matter. */
static mt_status skip_structure(scanner *s, void *context) {
    char first = scan_peek(s);
    if (first == '[' || first == '(')
        return scan_list(s, first == '[' ? "[]" : "()", skip_structure, context);
    if (!is_at_string(s)) return read_count(s, &(int64_t){0});
    const char *text;
    TRY(read_string(s, &text));
    ((description *)context)->has_objects |= text_skip(&text, "|O");
    return MT_OK;
}

static mt_status read_descr(scanner *s, description *d) {
    file_tensor *t = &d->tensor;
    bool is_structured = scan_peek(s) == '[' || scan_peek(s) == '(';
    t->dtype_name = "structured";
    TRY(is_structured ? skip_structure(s, d) : read_string(s, &t->dtype_name));
    const char *code = t->dtype_name;
    s->file->is_big_endian = *code == '>';
    code += *code && strchr("<>|=", *code);
    d->has_objects |= *code == 'O';
    t->type = dtype_in_format(npy_dtypes, code);
    return MT_OK;
}

static mt_status read_field(scanner *s, void *context) {
    description *d = context;
    const char *key;
    TRY(read_string(s, &key));
    if (!scan_take(s, ":")) return scan_expected(s, "':'");
    int field = 0;
    while (field < FIELD_COUNT && strcmp(key, field_names[field]) != 0)
        field++;
    if (field == FIELD_COUNT || d->has[field])
        return bad_file(s->file->path, "has a malformed header: its key %s is %s", quoted(key).text,
                        field == FIELD_COUNT ? "unknown" : "a duplicate");
    d->has[field] = true;
    if (field == DESCR) return read_descr(s, d);
    if (field == SHAPE) return scan_list(s, "()", read_size, &d->tensor);
    s->file->is_column_major = scan_take(s, "True");
    if (s->file->is_column_major || scan_take(s, "False")) return MT_OK;
    return scan_expected(s, "True or False");
}

/* Reads the header's text, and gives its offset. */
static mt_status read_text(mt_file *file, const file_start *start, int64_t *offset) {
    const unsigned char *version = (const unsigned char *)start->bytes + strlen(NPY_MAGIC);
    int major = version[0], minor = version[1], size_bytes = major == 1 ? 2 : 4;
    *offset = (int64_t)strlen(NPY_MAGIC) + 2 + size_bytes;
    if (file->length < *offset)
        return bad_file(file->path, "is truncated: no header fits in its %" PRId64 " bytes",
                        file->length);
    if (major < 1 || major > 3 || minor != 0)
        return bad_file(file->path, "is of .npy version %d.%d; this library reads 1.0, 2.0 and 3.0",
                        major, minor);
    uint32_t size = 0;
    memcpy(&size, version + 2, size_bytes);
    return file_read_header(file, *offset, size, NPY_HEADER_LIMIT);
}

mt_status npy_read_header(mt_file *file, const file_start *start) {
    int64_t offset, bits;
    TRY(read_text(file, start, &offset));
    scanner s = scanner_of(file, offset);
    s.allows_trailing_commas = true;
    description d = {.tensor.name = ""};
    TRY(scan_list(&s, "{}", read_field, &d));
    TRY(scan_end(&s));
    for (int field = 0; field < FIELD_COUNT; field++)
        if (!d.has[field])
            return bad_file(file->path, "has a malformed header: it lacks \"%s\"",
                            field_names[field]);
    if (d.has_objects)
        return bad_file(file->path, "is a pickled object array; pickles can run code, so save an "
                                    "array of numbers instead");
    TRY(file_count_bits(file, &d.tensor, &bits));
    d.tensor.end = bits / 8;
    TRY(file_check_data_size(file, d.tensor.end)); /* more may follow, which NumPy ignores too */
    TRY(file_add_tensor(file, &d.tensor));
    return file_index(file);
}
