/* Anonymous mappings, which can be unmapped only whole. A shared one reaches fork's children. */
#ifndef TESTS_POSIX_MMAN_H
#define TESTS_POSIX_MMAN_H

enum { PROT_NONE, PROT_READ, PROT_WRITE };
enum { MAP_PRIVATE, MAP_ANONYMOUS = 0, MAP_NORESERVE = 0, MAP_STACK = 0, MAP_SHARED, MAP_FIXED };
#define MAP_FAILED NULL

void *mmap(void *address, size_t size, int access, int flags, int file, off_t offset);
int munmap(void *address, size_t size);
int mprotect(void *address, size_t size, int access);
int mincore(void *address, size_t size, unsigned char *resident);

#define madvise(address, size, advice) ((void)0)
#define memfd_create(name, flags) (-1)

#endif
