/* malloc's family. A hot entry point first lets allocation sampling skip the call, before any frame is set up. */
#include "preload/hooks/heap.h"

#include <malloc.h>

REAL_DEFINE(calloc);
REAL_DEFINE(realloc);
REAL_DEFINE(posix_memalign);
REAL_DEFINE(aligned_alloc);
REAL_DEFINE(memalign);
REAL_DEFINE(valloc);
REAL_DEFINE(pvalloc);
REAL_DECLARE(reallocarray);

static LEAVES_NO_COPY void *recorded_malloc(size_t size) {
    return allocate(CALLER("malloc"), (struct request){&real_malloc, size, 0, size});
}

EXPORT void *malloc(size_t size) {
    return alloc_sampler_skips(size) ? REAL_RESOLVED(malloc)(size) : recorded_malloc(size);
}

static LEAVES_NO_COPY void *recorded_calloc(size_t count, size_t size) {
    return allocate(CALLER("calloc"), (struct request){&real_calloc, count, size, allocation_product(count, size)});
}

EXPORT void *calloc(size_t count, size_t size) {
    return alloc_sampler_skips(allocation_product(count, size)) ? REAL_RESOLVED(calloc)(count, size)
                                                                : recorded_calloc(count, size);
}

EXPORT void free(void *block) {
    if (alloc_sampler_ignores(block))
        REAL_RESOLVED(free)(block);
    else if (block)
        release_recorded(block, range_contains(&host.loader, (uintptr_t)__builtin_return_address(0)));
}

/* The next definition may check the size. glibc has none before 2.43. */
static void free_by(void (*next)(void *, size_t, size_t), void *block, size_t b, size_t c) {
    if (!next) {
        free(block);
        return;
    }
    if (block && !alloc_sampler_ignores(block))
        release_note(block, false);
    next(block, b, c);
}

EXPORT void free_sized(void *block, size_t size) {
    free_by(host.free_sized, block, size, 0);
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size) {
    free_by(host.free_aligned_sized, block, alignment, size);
}

static LEAVES_NO_COPY void *recorded_realloc(void *old, size_t size, const char *label) {
    return reallocate(CALLER(label), &real_realloc, old, size);
}

EXPORT void *realloc(void *old, size_t size) {
    if (alloc_sampler_ignores(old) && alloc_sampler_skips(size))
        return REAL_RESOLVED(realloc)(old, size);
    return recorded_realloc(old, size, "realloc");
}

/* glibc's calls the first realloc, which may be the program's own. A sanitizer's reports an overflow. */
EXPORT void *reallocarray(void *old, size_t count, size_t size) {
    size_t bytes;
    bool overflows = __builtin_mul_overflow(count, size, &bytes);
    if (overflows)
        allocation_note_failure(CALLER("reallocarray"), SIZE_MAX);
    if (overflows || !host.is_first_malloc)
        return REAL(reallocarray)(old, count, size);
    return recorded_realloc(old, bytes, "reallocarray");
}

EXPORT LEAVES_NO_COPY int posix_memalign(void **block, size_t alignment, size_t size) {
    struct allocation allocation = allocation_begin(false);
    int error = REAL(posix_memalign)(block, alignment, size);
    allocation_end(allocation, CALLER("posix_memalign"), error ? NULL : *block, error == EINVAL ? 0 : size);
    return error;
}

EXPORT void *aligned_alloc(size_t alignment, size_t size) {
    return allocate_slowly(CALLER("aligned_alloc"), (struct request){&real_aligned_alloc, alignment, size, size});
}

EXPORT void *memalign(size_t alignment, size_t size) {
    return allocate_slowly(CALLER("memalign"), (struct request){&real_memalign, alignment, size, size});
}

EXPORT void *valloc(size_t size) {
    return allocate_slowly(CALLER("valloc"), (struct request){&real_valloc, size, 0, size});
}

EXPORT void *pvalloc(size_t size) {
    return allocate_slowly(CALLER("pvalloc"), (struct request){&real_pvalloc, size, 0, size});
}

HEAP_FAMILY(OWN_NAME)
