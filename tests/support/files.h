/* Files for tests, made without the library's help. */
#ifndef TESTS_SUPPORT_FILES_H
#define TESTS_SUPPORT_FILES_H

#include "tests/support/tensors.h"

/* Moves into a new folder, which is removed when the test passes. */
void enter_scratch_folder(void);
int count_entries(const char *folder);

#define BYTES(literal) literal, sizeof(literal) - 1

/* These write "file" in the current folder. NULL `data` is zeros. */
void write_bytes(const void *bytes, size_t size);
void write_safetensors(const char *header, const void *data, size_t size);
void write_npy(int version, const char *header, const void *data, size_t size);

/* In scratch memory, with a zero after them. */
char *read_bytes(const char *path, size_t *size);

/* These must succeed. */
mt_file *opened(const char *path);
mt_tensor *loaded(const char *path, const char *name);

mt_status save_one(const char *path, const char *name, mt_tensor *t);

#endif
