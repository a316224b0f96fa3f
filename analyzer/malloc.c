/* In the analyzer, malloc never fails: it ends the process instead. Left to themselves, GLib would abort, jansson would
 * blame the file, and libdw would leave out what it could not read. */
#include "analyzer/base/memory.h"

#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))

void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *block, size_t size) __asm__("__libc_realloc");
void *glibc_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");
void glibc_free(void *block) __asm__("__libc_free");

enum { LEAST_HUGE_BYTES = 16 << 20 };

static void *checked(void *block, size_t size) {
    if (G_UNLIKELY(!block))
        memory_exhausted();
    /* With small pages, a third of the time on a large profile goes to page faults. All of the block is advised, since
     * realloc cannot move a mapping that is in parts. */
    if (G_UNLIKELY(size >= LEAST_HUGE_BYTES)) {
        size_t offset = (uintptr_t)block % (size_t)getpagesize();
        madvise((char *)block - offset, offset + size, MADV_HUGEPAGE);
    }
    return block;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
EXPORTED void *malloc(size_t size) {
    return checked(glibc_malloc(size), size);
}

EXPORTED void *calloc(size_t count, size_t size) {
    return checked(glibc_calloc(count, size), count * size);
}

EXPORTED void *realloc(void *block, size_t size) {
    return size ? checked(glibc_realloc(block, size), size) : glibc_realloc(block, size);
}

EXPORTED void *memalign(size_t alignment, size_t size) {
    return checked(glibc_memalign(alignment, size), size);
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size) {
    return checked(glibc_memalign(alignment, size), size);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size) {
    *block = checked(glibc_memalign(alignment, size), size);
    return 0;
}

/* A preloaded allocator must not get glibc's blocks. */
EXPORTED void free(void *block) {
    glibc_free(block);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
