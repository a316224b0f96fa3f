/* Counts allocations and frees. The caller holds the thread's gate.
 *
 * The fast path writes the block's shadow word, one line of counters and one bucket, all the thread's own. */
#pragma once

#include "preload/heap/block_stats.h"
#include "preload/heap/peak.h"
#include "preload/memory/blocks.h"

extern HIDDEN const char heap_array_label[];

/* This thread's site for the stack; NULL when there is no room. It sets `note_ref`, and `note` too unless Python's
 * frames may be others the next time. */
struct ledger_site *heap_find_site(struct thread *thread, const struct caller *caller, struct recalled *stack);

/* Counts a free at another thread's site, or that of a timed block. */
void heap_subtract_foreign(struct thread *thread, uint32_t ref, int64_t bytes, uint32_t count, uint64_t temp_count);

/* Lets the history end a period, every so many bytes. Each large block comes this way. */
void heap_look_at_clock(struct thread *thread, const struct ledger_site *site, const void *address, size_t size);

/* These two also serve when allocations are sampled, and when there is a journal. */
void heap_add_slowly(struct thread *thread, const struct caller *caller, const void *address, size_t size);
void heap_remove_slowly(struct thread *thread, struct block block);

INLINE void heap_subtract(struct thread *thread, uint32_t ref, int64_t bytes, uint32_t count, uint64_t temp_count) {
    struct ledger_site *site;
    const struct foreign_hint *hint = &thread->foreign_hints[ref % THREAD_FOREIGN_HINTS];
    if (LIKELY(tally_is_own(&thread->tallies, ref))) {
        site = ledger_at(ref);
        site->temp_count += temp_count;
    } else if (LIKELY(hint->ref == ref)) {
        site = hint->frees;
    } else {
        heap_subtract_foreign(thread, ref, bytes, count, temp_count);
        return;
    }
    peak_subtract(thread, site, bytes, count);
}

INLINE void heap_remove(struct thread *thread, struct block block) {
    heap_subtract(thread, block.site, (int64_t)block.size, 1, block.address == (uintptr_t)thread->last_block);
}

/* A new block shows that those in its place were freed. */
INLINE void heap_remove_unseen(struct thread *thread, uintptr_t address, size_t size) {
    const uint32_t *word = blocks_word(address);
    if (UNLIKELY(size >= BLOCK_BIG_BYTES || (word && *word)))
        for (struct block old; (old = blocks_take_overlaid(address, size)).site;)
            heap_remove_slowly(thread, old);
}

/* Gives the block its word, and returns its site. NULL, with the loss counted, when there is no room. */
INLINE struct ledger_site *heap_enter_block(struct thread *thread, const struct caller *caller, uintptr_t address,
                                            size_t size) {
    struct recalled *stack = unwinder_find(&thread->unwinder, caller);
    struct ledger_site *site = LIKELY(stack->note) ? stack->note : heap_find_site(thread, caller, stack);
    if (UNLIKELY(process.foreign_allocator))
        heap_remove_unseen(thread, address, size);
    if (UNLIKELY(!site) || UNLIKELY(!blocks_add((struct block){address, size, stack->note_ref}))) {
        ledger_lose(LOST_HEAP);
        return NULL;
    }
    thread->last_block = (const void *)address;
    return site;
}

/* Returns the block's site, or NULL. */
INLINE struct ledger_site *heap_add(struct thread *thread, const struct caller *caller, const void *address,
                                    size_t size) {
    struct ledger_site *site = heap_enter_block(thread, caller, (uintptr_t)address, size);
    if (UNLIKELY(!site))
        return NULL;
    site->alloc_count++;
    site->alloc_bytes += size;
    histogram_add_to(thread->sizes, size, 1);
    peak_add(thread, site, (int64_t)size, 1);
    if (UNLIKELY((thread->until_look_bytes -= (int64_t)size) < 0))
        heap_look_at_clock(thread, site, address, size);
    if (UNLIKELY(block_stats_is_due(site->alloc_count)))
        block_stats_add_due(thread, site, (uintptr_t)address, size);
    return site;
}
