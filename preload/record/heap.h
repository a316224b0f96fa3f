/* Counts allocations and frees. The caller holds the thread's gate.
 *
 * The usual path writes the block's shadow word, one line of counters and one bucket, all the thread's own. */
#pragma once

#include "preload/record/blocks.h"
#include "preload/record/peak.h"

/* Sets the stack's note to this thread's site for it. NULL when there is no room. */
struct ledger_site *heap_find_site(struct thread *thread, struct recalled *stack);

/* Where this thread counts its frees of another thread's site. NULL when there is no room. */
struct ledger_site *heap_find_foreign_frees(struct thread *thread, uint32_t ref);

/* These two also serve when allocations are sampled. */
void heap_add_slowly(struct thread *thread, const struct caller *caller, const void *address, size_t size);
void heap_remove_slowly(struct thread *thread, struct block block);

INLINE struct ledger_site *heap_site_for_free(struct thread *thread, struct block block, bool may_be_temporary) {
    if (UNLIKELY(!tally_is_own(&thread->tallies, block.site))) {
        const struct foreign_hint *hint = &thread->foreign_hints[block.site % THREAD_FOREIGN_HINTS];
        return LIKELY(hint->ref == block.site) ? hint->frees : heap_find_foreign_frees(thread, block.site);
    }
    struct ledger_site *site = ledger_at(block.site);
    site->temp_count += may_be_temporary && block.address == (uintptr_t)thread->last_block;
    return site;
}

INLINE void heap_remove(struct thread *thread, struct block block) {
    struct ledger_site *site = heap_site_for_free(thread, block, true);
    if (LIKELY(site))
        peak_subtract(thread, site, (int64_t)block.size, 1);
}

/* Gives the block its word, and returns its site. NULL, with the loss counted, when there is no room. */
INLINE struct ledger_site *heap_enter_block(struct thread *thread, const struct caller *caller, uintptr_t address,
                                            size_t size) {
    struct recalled *stack = unwinder_find(&thread->unwinder, caller);
    struct ledger_site *site = LIKELY(stack->note) ? stack->note : heap_find_site(thread, stack);
    uint32_t *word = blocks_word(address, true);
    if (UNLIKELY(!site || !word)) {
        ledger_lose(LOST_HEAP);
        return NULL;
    }
    if (UNLIKELY(process.foreign_allocator) && UNLIKELY(*word))
        heap_remove_slowly(thread, blocks_read(word, address));
    blocks_write(word, (struct block){address, size, stack->note_ref});
    thread->last_block = (const void *)address;
    return site;
}

INLINE void heap_add(struct thread *thread, const struct caller *caller, const void *address, size_t size) {
    struct ledger_site *site = heap_enter_block(thread, caller, (uintptr_t)address, size);
    if (UNLIKELY(!site))
        return;
    site->alloc_count++;
    site->alloc_bytes += size;
    histogram_add_to(thread->sizes, size, 1);
    peak_add(thread, site, (int64_t)size, 1);
}
