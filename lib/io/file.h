/* An open file: what its header says, in the same form for both formats. */
#ifndef LIB_IO_FILE_H
#define LIB_IO_FILE_H

#include "kernels/common/jobs.h"
#include "lib/base/file_error.h"
#include "lib/base/list.h"

/* A row of a format's table of dtypes. The last row has no name, and stands for all others. */
typedef struct {
    const char *name;
    int32_t bits;
    mt_dtype dtype;      /* 0 if this library lacks it */
    const char *meaning; /* of one that it lacks */
} file_dtype;

typedef struct {
    const char *name, *dtype_name;
    const file_dtype *type;
    int32_t ndim, first_size; /* its shape, in the file's `sizes` */
    int64_t begin, end;       /* its bytes, counted from the file's `data_start` */
    const mt_file *shard;     /* that file, if this one is an index; or else NULL */
} file_tensor;

typedef struct {
    const char *key, *value;
} metadata_item;

struct mt_file {
    int descriptor;
    mt_file_format format;
    int64_t length, data_start;
    bool is_big_endian, is_column_major;
    char *header; /* strings are decoded in place, so all those below point into it */
    LIST(file_tensor) tensors;
    LIST(int64_t) sizes;
    LIST(metadata_item) metadata;
    LIST(mt_file *) shards;
    const file_tensor **by_name;
    mt_tensor *pages; /* the whole file, if it is mapped */
    char path[];
};

/* ---- For the formats' readers ---- */

/* Some bytes of a file, and where they go. */
typedef struct {
    int64_t offset, size;
    char *data;
} file_span;

/* On several threads. It records nothing, and gives 0, an errno, or EOF if the file is short. */
int read_spans(int descriptor, const file_span *spans, int64_t count);

mt_status file_read_bytes(const mt_file *file, int64_t offset, void *data, int64_t size);
mt_status file_read_spans(const mt_file *file, const file_span *spans, int64_t count);

/* Checks a header's claimed size against the limit and the file's length, and only then reads it.
 * The data follows it. */
mt_status file_read_header(mt_file *file, int64_t offset, uint64_t size, int64_t limit);

/* A tensor's sizes are added first, and then the tensor. */
mt_status file_add_size(mt_file *file, int64_t size);
mt_status file_add_tensor(mt_file *file, const file_tensor *tensor);
mt_status file_add_metadata(mt_file *file, const char *key, const char *value);

/* It takes over the shard, if it succeeds. */
mt_status file_add_shard(mt_file *file, mt_file *shard);

/* Pointers to the tensors in that order, for the caller to free. NULL if there is no memory. */
const file_tensor **file_sorted(const mt_file *file, int (*compare)(const void *, const void *));

/* Makes `by_name`, sorts the metadata, and refuses a name or a key that repeats. */
mt_status file_index(mt_file *file);

/* The bits that a tensor's shape and dtype take; 0 for an unknown dtype. It refuses an overflow. */
mt_status file_count_bits(const mt_file *file, const file_tensor *tensor, int64_t *bits);

/* Refuses a file that ends before `size` bytes of data. */
mt_status file_check_data_size(const mt_file *file, int64_t size);

/* ---- For all ---- */

typedef enum { OPENS_PLAINLY = 0, OPENS_MAPPED = 1, OPENS_A_SHARD = 2 } open_flags;
mt_status file_open(const char *path, unsigned flags, mt_file **out);

/* NULL if there is none. */
const file_tensor *file_find(const mt_file *file, const char *name);

const int64_t *file_shape(const mt_file *file, const file_tensor *tensor);

/* For messages: `tensor "name"`, or "the array" in .npy; and its shape, cut if it is long. */
phrase file_tensor_title(const mt_file *file, const file_tensor *tensor);
phrase file_shape_text(const mt_file *file, const file_tensor *tensor);

#endif
