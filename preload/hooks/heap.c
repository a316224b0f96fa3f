/* malloc's family. A hot entry point first lets a sampler pass the call by, before any frame is set up. */
#include "preload/hooks/allocate.h"
#include "preload/sys/cold.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>

REAL_DECLARE(calloc);
REAL_DECLARE(realloc);
REAL_DECLARE(posix_memalign);
REAL_DECLARE(aligned_alloc);
REAL_DECLARE(memalign);
REAL_DECLARE(valloc);
REAL_DECLARE(pvalloc);

static size_t product(size_t count, size_t size) {
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

static LEAVES_NO_COPY void *recorded_malloc(size_t size) {
    return allocate(CALLER("malloc"), (struct request){&real_malloc, size, 0, size});
}

EXPORT void *malloc(size_t size) {
    return sampler_skips(size) ? REAL_RESOLVED(malloc)(size) : recorded_malloc(size);
}

static LEAVES_NO_COPY void *recorded_calloc(size_t count, size_t size) {
    return allocate(CALLER("calloc"), (struct request){&real_calloc, count, size, product(count, size)});
}

EXPORT void *calloc(size_t count, size_t size) {
    return sampler_skips(product(count, size)) ? REAL_RESOLVED(calloc)(count, size) : recorded_calloc(count, size);
}

static OUT_OF_LINE void recorded_free(void *block, uintptr_t from) {
    release_recorded(block, range_contains(&host.loader, from));
}

EXPORT void free(void *block) {
    if (sampler_ignores(block))
        REAL_RESOLVED(free)(block);
    else if (block)
        recorded_free(block, (uintptr_t)__builtin_return_address(0));
}

EXPORT void free_sized(void *block, size_t size) {
    (void)size;
    free(block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size) {
    (void)alignment, (void)size;
    free(block);
}

static OUT_OF_LINE void *move_from_bootstrap(void *old, size_t size) {
    void *block = cold_is_held() ? bootstrap_allocate(size) : malloc(size);
    if (block && old)
        memcpy(block, old, MIN(size, bootstrap_size(old)));
    return block;
}

/* The old record goes first, since another thread may get the old address before the real call returns. */
INLINE void *resize(const struct caller *caller, void *old, size_t size) {
    bool usual = allocate_is_usual();
    if (UNLIKELY(bootstrap_owns(old)) || (UNLIKELY(!usual) && !old && cold_is_held()))
        return move_from_bootstrap(old, size);
    struct allocation allocation = usual ? (struct allocation){0} : allocation_begin();
    uint32_t *word =
        old && PEEK(process.recording) && !sampler_ignores(old) ? blocks_word((uintptr_t)old, false) : NULL;
    struct block was = word ? blocks_read(word, (uintptr_t)old) : (struct block){0};
    uint32_t saved = was.site ? *word : 0;
    if (was.site)
        *word = 0;
    local.in_allocator = true;
    void *block = REAL(realloc)(old, size);
    if (UNLIKELY(!block) && size && was.site) {
        *word = saved;
        was.site = 0;
    }
    if (UNLIKELY(!usual || !block)) {
        if (was.site)
            release_record(was);
        allocation_end(allocation, caller, block, size);
        return block;
    }
    local.in_allocator = false;
    struct thread *thread = gate_pass();
    if (was.site)
        heap_remove(thread, was);
    heap_add(thread, caller, block, size);
    gate_leave(thread);
    return block;
}

static LEAVES_NO_COPY void *recorded_realloc(void *old, size_t size, const char *label) {
    return resize(CALLER(label), old, size);
}

EXPORT void *realloc(void *old, size_t size) {
    if (sampler_ignores(old) && sampler_skips(size))
        return REAL_RESOLVED(realloc)(old, size);
    return recorded_realloc(old, size, "realloc");
}

EXPORT void *reallocarray(void *old, size_t count, size_t size) {
    size_t bytes;
    if (!__builtin_mul_overflow(count, size, &bytes))
        return recorded_realloc(old, bytes, "reallocarray");
    errno = ENOMEM;
    return NULL;
}

EXPORT LEAVES_NO_COPY int posix_memalign(void **block, size_t alignment, size_t size) {
    struct allocation allocation = allocation_begin();
    int error = REAL(posix_memalign)(block, alignment, size);
    allocation_end(allocation, CALLER("posix_memalign"), error ? NULL : *block, size);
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
