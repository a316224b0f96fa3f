#include "preload/record/heap.h"

#include "preload/record/sampler.h"
#include "preload/unwind/stacks.h"

/* The first thread to allocate at a stack notes its site beside the stack, and so needs no map. */
static uint32_t find_site_ref(struct tallies *tallies, uint32_t stack) {
    uint32_t *note = stacks_leaf_note(stack);
    uint32_t first = note ? LOAD(*note) : 0;
    if (first && tally_is_own(tallies, first))
        return first;
    if (first || !note)
        return tally_ref(tallies, RECORD_SITE, stack);
    uint32_t ref = tally_add(tallies, RECORD_SITE, stack);
    SWAP_IF(*note, first, ref);
    return ref;
}

struct ledger_site *heap_find_site(struct thread *thread, struct recalled *stack) {
    if (UNLIKELY(!thread->sizes))
        thread->sizes = histogram_full(&thread->entry->histograms[HISTOGRAM_ALLOC_SIZE]);
    stack->note_ref = find_site_ref(&thread->tallies, stack->stack);
    stack->note = stack->note_ref ? ledger_at(stack->note_ref) : NULL;
    return stack->note;
}

struct ledger_site *heap_find_foreign_frees(struct thread *thread, uint32_t ref) {
    uint32_t own_ref = tally_ref(&thread->tallies, RECORD_FOREIGN_FREES, ref);
    if (!own_ref) {
        ledger_lose(LOST_HEAP);
        return NULL;
    }
    struct ledger_site *frees = ledger_at(own_ref);
    if (!frees->alloc_count) { /* here that marks it as being on the site's list */
        struct ledger_site *site = ledger_at(ref);
        frees->alloc_count = 1;
        frees->next = LOAD(site->next);
        while (!SWAP_IF(site->next, frees->next, own_ref))
            continue;
    }
    thread->foreign_hints[ref % THREAD_FOREIGN_HINTS] = (struct foreign_hint){ref, frees};
    return frees;
}

void heap_add_slowly(struct thread *thread, const struct caller *caller, const void *address, size_t size) {
    if (!process.sparse) {
        heap_add(thread, caller, address, size);
        return;
    }
    sampler_draw(thread);
    thread->after_sample = local.until_sample;
    struct ledger_site *site = heap_enter_block(thread, caller, (uintptr_t)address, size);
    if (!site)
        return;
    filter_change(address, 1);
    struct weight weight = sampler_weigh((uintptr_t)address, size);
    uint64_t count = sampler_round(weight.count, thread_random(thread));
    site->alloc_count += count;
    site->alloc_bytes += (uint64_t)weight.bytes;
    histogram_add_to(thread->sizes, size, count);
    peak_add(thread, site, weight.bytes, weight.live_count);
}

void heap_remove_slowly(struct thread *thread, struct block block) {
    if (!block.site)
        return;
    if (!process.sparse) {
        heap_remove(thread, block);
        return;
    }
    filter_change((const void *)block.address, -1);
    struct ledger_site *site = heap_site_for_free(thread, block, false);
    if (!site)
        return;
    struct weight weight = sampler_weigh(block.address, block.size);
    if (block.address == (uintptr_t)thread->last_block && thread->after_sample == local.until_sample)
        site->temp_count += sampler_round(weight.count, thread_random(thread));
    peak_subtract(thread, site, weight.bytes, weight.live_count);
}
