/* The two formats. Numbers in both are little-endian, as they are on every machine that we run on.
 *
 *   safetensors   the header's size in 8 bytes; the header, in JSON; the tensors, end to end
 *   .npy          the magic; a version in 2 bytes; the header's size in 2 bytes, or in 4 from
 *                 version 2 on; the header, a Python dict; the array
 */
#ifndef LIB_IO_FORMATS_H
#define LIB_IO_FORMATS_H

#include "lib/io/file.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files need a little-endian machine");

#define NPY_MAGIC "\x93NUMPY"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define METADATA_NAME "__metadata__"

enum { SAFETENSORS_HEADER_LIMIT = 100000000 /* the format's own */, NPY_HEADER_LIMIT = 1 << 20 };

extern const file_dtype safetensors_dtypes[], npy_dtypes[];

/* A table's name for one of our dtypes, or NULL. */
static inline const char *name_in_format(const file_dtype *table, mt_dtype dtype) {
    while (table->name && table->dtype != dtype)
        table++;
    return table->name;
}

static inline const file_dtype *dtype_in_format(const file_dtype *table, const char *name) {
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table;
}

/* A file's first bytes, and then at least one zero. */
typedef struct {
    char bytes[512];
    int64_t length;
} file_start;

/* If it is neither format, the message says what it is instead. */
mt_status recognize_format(const char *path, const file_start *start, mt_file_format *format);

/* Whether it is the JSON that lists a sharded model's files. */
bool is_index_of_shards(const char *path, const file_start *start);

/* These fill in the file's table of contents, and check it against the file's length. */
mt_status safetensors_read_header(mt_file *file, const file_start *start);
mt_status npy_read_header(mt_file *file, const file_start *start);
mt_status shards_read_index(mt_file *file, const file_start *start, unsigned flags);

#endif
