#include "preload/heap/heap.h"

#include "preload/heap/alloc_sampler.h"
#include "preload/memory/journal.h"
#include "preload/time/history.h"
#include "preload/unwind/stacks.h"

enum { MAX_PRIVATE_FREES = 1 << 16, BYTES_PER_LOOK = BLOCK_STATS_LARGE_BYTES };
enum foreign_frees { FREES_PRIVATE = 1, FREES_SHARED }; /* in the record's `alloc_count` */

const char heap_array_label[] = "operator new[]";

/* The first thread to allocate at a stack notes its site beside the stack, and so needs no map. */
static uint32_t find_site_ref(struct tallies *tallies, uint32_t stack) {
    uint32_t *note = stacks_leaf_note(stack);
    uint32_t first = note ? LOAD(*note) : 0;
    if (first && tally_is_own(tallies, first))
        return first;
    if (first || !note)
        return tally_ref(tallies, RECORD_SITE, stack);
    history_note_activity(); /* a new stack may well begin a new phase */
    uint32_t ref = tally_add(tallies, RECORD_SITE, stack);
    SWAP_IF(*note, first, ref);
    return ref;
}

static OUT_OF_LINE struct ledger_site *find_site(struct thread *thread, uint32_t stack, uint32_t *ref) {
    if (UNLIKELY(!thread->sizes))
        thread->sizes = histogram_full(&thread->entry->histograms[HISTOGRAM_ALLOC_SIZE]);
    *ref = find_site_ref(&thread->tallies, stack);
    return *ref ? ledger_at(*ref) : NULL;
}

/* NULL when there is no room. It sets `note_ref`, and `note` too unless Python's frames may be others the next time. */
INLINE struct ledger_site *site_of(struct thread *thread, const struct caller *caller, struct recalled *stack) {
    if (!interpreter_is_found())
        return stack->note = find_site(thread, stack->stack, &stack->note_ref);
    struct noted_stack *whole = thread_python_stack(thread, caller, stack);
    if (UNLIKELY(!whole))
        return find_site(thread, stack->stack, &stack->note_ref);
    if (UNLIKELY(!whole->note))
        whole->note = find_site(thread, whole->stack, &whole->note_ref);
    stack->note_ref = whole->note_ref;
    return whole->note;
}

static struct ledger_site *link_frees(struct ledger_site *site, uint32_t ref, enum foreign_frees kind) {
    if (!ref)
        return NULL;
    struct ledger_site *frees = ledger_at(ref);
    frees->alloc_count = kind;
    frees->next = LOAD(site->next);
    while (!SWAP_IF(site->next, frees->next, ref))
        continue;
    return frees;
}

/* Any thread may free the blocks of any other, so past a limit the threads that free at one site share a record. */
static struct ledger_site *find_frees(struct tallies *tallies, uint32_t site_ref) {
    static WIPED uint32_t private_count;
    struct ledger_site *site = ledger_at(site_ref);
    uint32_t ref = tally_find_ref(tallies, RECORD_FOREIGN_FREES, site_ref);
    if (ref) /* a handler may have jumped away before it was linked */
        return ((struct ledger_site *)ledger_at(ref))->alloc_count ? ledger_at(ref)
                                                                   : link_frees(site, ref, FREES_PRIVATE);
    if (PEEK(private_count) < MAX_PRIVATE_FREES) {
        ADD(private_count, 1);
        return link_frees(site, tally_ref(tallies, RECORD_FOREIGN_FREES, site_ref), FREES_PRIVATE);
    }
    ref = LOAD(site->next);
    if (ref && ((struct ledger_site *)ledger_at(ref))->alloc_count == FREES_SHARED)
        return ledger_at(ref);
    return link_frees(site, tally_add(tallies, RECORD_FOREIGN_FREES, site_ref), FREES_SHARED);
}

static OUT_OF_LINE void subtract_foreign(struct thread *thread, uint32_t ref, int64_t bytes, uint32_t count) {
    struct foreign_hint *hint = &thread->foreign_hints[ref % THREAD_FOREIGN_HINTS];
    struct ledger_site *frees = hint->ref == ref ? hint->frees : find_frees(&thread->tallies, ref);
    if (!frees) {
        ledger_lose(LOST_HEAP);
    } else if (frees->alloc_count == FREES_SHARED) {
        peak_subtract_shared(thread, frees, bytes, count);
    } else {
        *hint = (struct foreign_hint){ref, frees};
        peak_subtract(thread, frees, bytes, count);
    }
}

INLINE void subtract(struct thread *thread, uint32_t ref, int64_t bytes, uint32_t count, uint64_t temp_count) {
    if (UNLIKELY(tally_owners[ref / TALLY_SLAB_CELLS] == LEDGER_MAX_THREADS))
        ref = block_stats_end_lifetime(thread, ref);
    if (!tally_is_own(&thread->tallies, ref)) {
        subtract_foreign(thread, ref, bytes, count);
        return;
    }
    struct ledger_site *site = ledger_at(ref);
    site->temp_count += temp_count;
    peak_subtract(thread, site, bytes, count);
}

void heap_remove(struct thread *thread, uintptr_t address, size_t size, uint32_t ref) {
    subtract(thread, ref, (int64_t)size, 1, address == (uintptr_t)thread->last_block);
}

/* A new block shows that those in its place were freed. */
static OUT_OF_LINE void remove_unseen(struct thread *thread, uintptr_t address, size_t size) {
    for (struct block old; (old = blocks_take_overlaid(address, size)).site;)
        heap_remove_slowly(thread, old);
}

/* Gives the block its word, and returns its site. NULL, with the loss counted, when there is no room. */
INLINE struct ledger_site *enter_block(struct thread *thread, const struct caller *caller, struct recalled *stack,
                                       uintptr_t address, size_t size) {
    struct ledger_site *site = stack->note ?: site_of(thread, caller, stack);
    struct block block = {address, size, stack->note_ref};
    if (LIKELY(site) && LIKELY(blocks_try_add(block)))
        return site;
    if (process.foreign_allocator)
        remove_unseen(thread, address, size);
    if (site && blocks_add(block))
        return site;
    ledger_lose(LOST_HEAP);
    return NULL;
}

struct ledger_site *heap_add_at(struct thread *thread, const struct caller *caller, struct recalled *stack,
                                const void *address, size_t size) {
    struct ledger_site *site = enter_block(thread, caller, stack, (uintptr_t)address, size);
    if (LIKELY(site))
        heap_count(thread, site, address, size);
    return site;
}

/* The history may end a period every so many bytes, and so at each large block. */
void heap_finish_add(struct thread *thread, struct ledger_site *site, const void *address, size_t size) {
    peak_add(thread, site, (int64_t)size, 1);
    if (thread->until_look_bytes < 0) {
        if (size > BLOCK_STATS_LARGE_BYTES)
            block_stats_add(thread, site, (uintptr_t)address, size, 1);
        thread->until_look_bytes = BYTES_PER_LOOK;
        history_note_activity();
    }
    if (block_stats_is_due(site->alloc_count))
        block_stats_add_due(thread, site, (uintptr_t)address, size);
}

void heap_add_slowly(struct thread *thread, const struct caller *caller, const void *address, size_t size) {
    if (!process.sparse) {
        const struct ledger_site *site =
            heap_add_at(thread, caller, unwinder_find(&thread->unwinder, caller), address, size);
        if (site)
            journal_add(&site->head, (int64_t)size);
        return;
    }
    history_note_activity();
    alloc_sampler_draw(thread);
    thread->after_sample = local.until_sample;
    struct ledger_site *site =
        enter_block(thread, caller, unwinder_find(&thread->unwinder, caller), (uintptr_t)address, size);
    if (!site)
        return;
    thread->last_block = address;
    filter_change(address, 1);
    struct weight weight = alloc_sampler_weigh((uintptr_t)address, size);
    uint64_t count = alloc_sampler_round(weight.count, thread_random(thread));
    site->alloc_count += count;
    site->alloc_bytes += (uint64_t)weight.bytes;
    histogram_add_to(thread->sizes, size, count);
    block_stats_add(thread, site, (uintptr_t)address, size, count);
    peak_add(thread, site, weight.bytes, weight.live_count);
    journal_add(&site->head, weight.bytes);
}

void heap_remove_slowly(struct thread *thread, struct block block) {
    if (!block.site)
        return;
    if (!process.sparse) {
        journal_add(ledger_at(block.site), -(int64_t)block.size);
        heap_remove(thread, block.address, block.size, block.site);
        return;
    }
    filter_change((const void *)block.address, -1);
    struct weight weight = alloc_sampler_weigh(block.address, block.size);
    journal_add(ledger_at(block.site), -weight.bytes);
    bool is_temporary = block.address == (uintptr_t)thread->last_block && thread->after_sample == local.until_sample;
    subtract(thread, block.site, weight.bytes, weight.live_count,
             is_temporary ? alloc_sampler_round(weight.count, thread_random(thread)) : 0);
}
