/* In the analyzer, malloc never fails: it ends the process instead. Left to themselves, GLib would abort, jansson would
 * blame the file, and libdw would leave out what it could not read. */
#include "analyzer/base/memory.h"

#include <malloc.h>
#include <stdlib.h>

#define EXPORTED __attribute__((visibility("default")))

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *block, size_t size) __asm__("__libc_realloc");
void *glibc_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void glibc_free(void *block) __asm__("__libc_free");

static void *checked(void *block) {
    if (G_UNLIKELY(!block))
        memory_exhausted();
    return block;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED void *malloc(size_t size) {
    return checked(glibc_malloc(size));
}

EXPORTED void *calloc(size_t count, size_t size) {
    return checked(glibc_calloc(count, size));
}

EXPORTED void *realloc(void *block, size_t size) {
    return size ? checked(glibc_realloc(block, size)) : glibc_realloc(block, size);
}

EXPORTED void *memalign(size_t alignment, size_t size) {
    return checked(glibc_memalign(alignment, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size) {
    return checked(glibc_memalign(alignment, size));
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = checked(glibc_memalign(alignment, size));
    return 0;
}

/* A preloaded allocator must not get glibc's blocks. */
EXPORTED void free(void *block) {
    glibc_free(block);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
