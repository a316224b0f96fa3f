/* What is done around a call of the allocator: allocation_begin, the real function, allocation_end. */
#pragma once

#include "preload/heap/alloc_sampler.h"
#include "preload/heap/failures.h"
#include "preload/heap/heap.h"
#include "preload/life/gate.h"
#include "preload/state/host.h"
#include "preload/sys/bootstrap.h"
#include "preload/sys/real.h"
#include "preload/sys/slow_path.h"

#include <errno.h>
#include <stdlib.h>

REAL_SHARE(malloc);
REAL_SHARE(free);

/* A call to a real function of one or two arguments. `size` is what it asks for in all. */
struct request {
    const struct real *real;
    size_t first, second, size;
};

typedef void *allocator_function(size_t, size_t);

struct allocation {
    bool is_fast; /* the gate is open, and the allocator is not calling its own entry points */
    bool nested;
    uint64_t since_ns;     /* 0 unless the allocator is being timed */
    struct block replaced; /* whose record realloc has taken */
};

INLINE size_t allocation_product(size_t count, size_t size) {
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* For a function that calls the allocator and does not use CALLER. A sanitizer's stacks follow frame pointers, and its
 * suppressions name the functions in them. */
INLINE void allocation_keep_frame(void) {
    __asm__("" : : "r"(__builtin_frame_address(0)));
}

INLINE bool allocation_takes_fast_path(void) {
    return gate_is_open(GATE_HEAP) && LIKELY(!local.in_allocator);
}

struct allocation allocation_begin_slowly(void);
void allocation_end_slowly(struct allocation allocation, const struct caller *caller, const void *block, size_t size);

INLINE struct allocation allocation_begin(bool is_fast) {
    struct allocation allocation = LIKELY(is_fast) ? (struct allocation){.is_fast = true} : allocation_begin_slowly();
    local.in_allocator = true;
    return allocation;
}

void allocation_note_failure(const struct caller *caller, size_t size);

/* An allocator's operator new fails by an exception. Set `size` to 0 once the call has returned. */
struct attempt {
    const struct caller *caller;
    size_t size;
};

INLINE void allocation_leave_attempt(const struct attempt *attempt) {
    if (UNLIKELY(attempt->size))
        allocation_note_failure(attempt->caller, attempt->size);
}

#define ATTEMPT_SCOPE(...) __attribute__((cleanup(allocation_leave_attempt))) struct attempt attempt = {__VA_ARGS__}

INLINE void allocation_count_free(struct thread *thread, struct block block) {
    if (UNLIKELY(!heap_try_remove(thread, block)))
        heap_remove(thread, block.address, block.size, block.site);
}

/* `block` is NULL if the call failed. `size` is then 0, unless that was for lack of memory. */
INLINE void allocation_end(struct allocation allocation, const struct caller *caller, const void *block, size_t size) {
    if (UNLIKELY(!allocation.is_fast)) {
        allocation_end_slowly(allocation, CALLER_COPY(caller), block, size);
        return;
    }
    local.in_allocator = false;
    struct thread *thread = gate_pass();
    if (allocation.replaced.site)
        allocation_count_free(thread, allocation.replaced);
    if (LIKELY(block))
        heap_add(thread, caller, block, size);
    else if (size)
        failures_add(thread, CALLER_COPY(caller), size);
    if (allocation.replaced.site && block && UNLIKELY(block_stats_is_regrowth(allocation.replaced, size)))
        block_stats_add_regrowth(thread, allocation.replaced, (uintptr_t)block, size);
    gate_leave();
}

INLINE void *allocate_as(bool is_fast, const struct caller *caller, struct request request) {
    struct allocation allocation = allocation_begin(is_fast);
    allocator_function *real = is_fast ? request.real->function : real_function(request.real);
    void *block = real(request.first, request.second);
    bool is_invalid = !is_fast && !block && errno == EINVAL; /* an alignment */
    allocation_end(allocation, caller, block, is_invalid ? 0 : request.size);
    return block;
}

void *allocate_slowly(const struct caller *caller, struct request request);

INLINE void *allocate(const struct caller *caller, struct request request) {
    return LIKELY(allocation_takes_fast_path()) ? allocate_as(true, caller, request)
                                                : allocate_slowly(CALLER_COPY(caller), request);
}

void *reallocate_from_bootstrap(void *old, size_t size);

struct taken {
    uint32_t *word;
    uint32_t value;
};

/* For a block that is to be moved. Its record goes first, since another thread may get the old address before the real
 * call returns. */
INLINE struct taken allocation_take(struct allocation *allocation, const void *old) {
    uint32_t *word = old && PEEK(process.recording) && !alloc_sampler_ignores(old) ? blocks_word((uintptr_t)old) : NULL;
    struct taken taken = {word, word ? *word : 0};
    if (word && (allocation->replaced = blocks_read(word, (uintptr_t)old)).site)
        *word = 0;
    return taken;
}

/* For one that was not moved after all. */
INLINE void allocation_put_back(struct allocation *allocation, struct taken taken) {
    if (taken.word && allocation->replaced.site)
        *taken.word = taken.value;
    allocation->replaced.site = 0;
}

INLINE void *reallocate(const struct caller *caller, const struct real *real, void *old, size_t size) {
    bool is_fast = allocation_takes_fast_path();
    if (UNLIKELY(bootstrap_owns(old)) || (UNLIKELY(!is_fast) && !old && slow_path_holds_lock()))
        return reallocate_from_bootstrap(old, size);
    struct allocation allocation = allocation_begin(is_fast);
    struct taken taken = allocation_take(&allocation, old);
    void *block = ((allocator_function *)real_function(real))((size_t)old, size);
    if (UNLIKELY(!block) && size)
        allocation_put_back(&allocation, taken);
    allocation_end(allocation, caller, block, size);
    return block;
}

/* Takes the block's record if its free may take the fast path. Else the result has no site. */
INLINE struct block release_take(void *address, bool by_loader) {
    if (UNLIKELY(by_loader) || !gate_is_open(GATE_HEAP))
        return (struct block){0};
    return blocks_take_in(shadow_words_at_home((uintptr_t)address), (uintptr_t)address);
}

/* These two count a free, and leave the real call to the caller. */
void release_note_slowly(void *address, bool by_loader);

INLINE void release_note(void *address, bool by_loader) {
    struct block block = release_take(address, by_loader);
    if (UNLIKELY(!block.site)) {
        release_note_slowly(address, by_loader);
        return;
    }
    allocation_count_free(gate_pass(), block);
    gate_leave();
}

void release_slowly(void *address, bool by_loader);

/* Counts the free, leaves the gate, and makes the real call. */
void release_taken(void *address, size_t size, uint32_t site);

/* For a block that alloc_sampler_ignores lets through. Each way out is a jump, so it keeps nothing across a call. Most
 * of its cost is the miss on the block's word, and counting after the real call hides none of that. */
INLINE void release_recorded(void *address, bool by_loader) {
    struct block block = release_take(address, by_loader);
    if (UNLIKELY(!block.site)) {
        release_slowly(address, by_loader);
    } else if (LIKELY(heap_try_remove(gate_pass(), block))) {
        gate_leave();
        REAL_RESOLVED(free)(address);
    } else {
        release_taken(address, block.size, block.site);
    }
}
