/* Counts allocations and frees. The caller holds the thread's gate.
 *
 * The fast path writes the block's shadow word, one line of counters and one bucket, all the thread's own. */
#pragma once

#include "preload/heap/block_stats.h"
#include "preload/heap/peak.h"
#include "preload/memory/blocks.h"

extern HIDDEN const char heap_array_label[];

/* These two also serve when allocations are sampled, and when there is a journal. */
void heap_add_slowly(struct thread *thread, const struct caller *caller, const void *address, size_t size);
void heap_remove_slowly(struct thread *thread, struct block block);

/* Counts a block at a stack that has been found, and returns its site. NULL when there is no room. */
struct ledger_site *heap_add_at(struct thread *thread, const struct caller *caller, struct recalled *stack,
                                const void *address, size_t size);

/* For a block that is in its site's totals: adds it to live memory, and takes the statistics that are due. */
void heap_finish_add(struct thread *thread, struct ledger_site *site, const void *address, size_t size);

/* Counts the free of a block whose record has been taken. */
void heap_remove(struct thread *thread, uintptr_t address, size_t size, uint32_t ref);

/* The same with no call. Where one is needed it counts nothing, and returns false. */
INLINE bool heap_try_remove(struct thread *thread, struct block block) {
    if (UNLIKELY(!tally_is_own(&thread->tallies, block.site))) {
        const struct foreign_hint *hint = &thread->foreign_hints[block.site % THREAD_FOREIGN_HINTS];
        return hint->ref == block.site && peak_try_subtract(thread, hint->frees, (int64_t)block.size, 1);
    }
    struct ledger_site *site = ledger_at(block.site);
    if (UNLIKELY(!peak_try_subtract(thread, site, (int64_t)block.size, 1)))
        return false;
    site->temp_count += block.address == (uintptr_t)thread->last_block;
    return true;
}

INLINE void heap_count(struct thread *thread, struct ledger_site *site, const void *address, size_t size) {
    thread->last_block = address;
    uint64_t count = ++site->alloc_count;
    site->alloc_bytes += size;
    histogram_add_to(thread->sizes, size, 1);
    if (UNLIKELY((thread->until_look_bytes -= (int64_t)size) < 0) || UNLIKELY(block_stats_is_due(count)) ||
        UNLIKELY(!peak_try_add(thread, site, (int64_t)size, 1)))
        heap_finish_add(thread, site, address, size);
}

INLINE void heap_add(struct thread *thread, const struct caller *caller, const void *address, size_t size) {
    struct recalled *stack = unwinder_find(&thread->unwinder, caller);
    struct ledger_site *site = stack->note;
    if (LIKELY(site) && LIKELY(blocks_try_add((struct block){(uintptr_t)address, size, stack->note_ref})))
        heap_count(thread, site, address, size);
    else
        heap_add_at(thread, CALLER_COPY(caller), stack, address, size);
}
