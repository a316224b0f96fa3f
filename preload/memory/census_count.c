#include "preload/memory/census_count.h"

#include "preload/memory/forks.h"
#include "preload/sys/clock.h"

#include <string.h>

enum { MOST_PROBES = 8, LEAST_SURPLUS_BYTES = 1 << 20, TOTAL_PER_SURPLUS = 50 };

void census_begin_step(struct census_count *count, uint64_t limit_ns) {
    count->step.limit_ns = limit_ns;
    count->step.start_cpu_ns = limit_ns ? clock_read_ns(CLOCK_THREAD_CPUTIME_ID) : 0;
    count->step.check_ns = clock_now_ns() + limit_ns;
}

uint64_t census_known_bytes(const struct ledger_census *census) {
    return census->allocator_bytes + census->mapped_resident_bytes + census->stack_bytes + census->global_bytes +
           census->inherited_bytes;
}

bool census_has_surplus(const struct census_count *count) {
    uint64_t total_bytes = count->census.private_bytes;
    return !count->pages.skips_zero_page &&
           census_known_bytes(&count->census) >
               total_bytes + MAX(total_bytes / TOTAL_PER_SURPLUS, (uint64_t)LEAST_SURPLUS_BYTES);
}

/* The CPU clock takes a system call, so it is read only once the step may have had its time. */
static bool is_late(struct census_count *count) {
    if (!count->step.limit_ns || clock_now_ns() < count->step.check_ns)
        return false;
    uint64_t used_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - count->step.start_cpu_ns;
    if (used_ns < count->step.limit_ns)
        count->step.check_ns = clock_now_ns() + count->step.limit_ns - used_ns;
    return used_ns >= count->step.limit_ns;
}

bool census_must_stop(struct census_count *count) {
    return census_has_surplus(count) || is_late(count);
}

void census_add_share(struct census_count *count, enum share_kind kind, uint32_t stack, uint64_t bytes) {
    size_t home = ((uint64_t)stack * SHARE_KINDS + kind) * HASH_MULTIPLIER >> 32;
    struct ledger_share *least = NULL;
    for (size_t i = 0; bytes && i < MOST_PROBES; i++) {
        struct ledger_share *share = &count->shares[(home + i) % CENSUS_STACKS];
        if (share->bytes && share->stack == stack && share->mapped == kind) {
            share->bytes += (int64_t)bytes;
            return;
        }
        least = !least || share->bytes < least->bytes ? share : least;
    }
    if (least)
        *least = (struct ledger_share){stack, kind, (int64_t)bytes};
}

void census_keep_largest_shares(struct census_count *count) {
    struct ledger_share *kept = count->census.shares;
    struct ledger_share *least = kept;
    for (const struct ledger_share *share = count->shares; share < count->shares + CENSUS_STACKS; share++) {
        if (share->bytes <= least->bytes)
            continue;
        *least = *share;
        for (struct ledger_share *other = kept; other < kept + LEDGER_CENSUS_SHARES; other++)
            least = other->bytes < least->bytes ? other : least;
    }
}

void census_note_owners(const struct census_count *count, uint32_t stack, bool is_firm) {
    const struct pages *pages = &count->pages;
    if (!count->notes_owners || !pages_count_bytes(pages, pages->window, 0))
        return;
    uint32_t *notes = forks_page_notes(pages->window.start, pages->shift);
    for (size_t i = 0; notes && i < pages_in_window(pages); i++)
        if (pages->states[i])
            census_note_owner(count, &notes[i], stack, is_firm);
}

void census_note_written(const struct census_count *count, unsigned flags) {
    const struct pages *pages = &count->pages;
    if (!count->notes_written || !memchr(pages->states, (int)flags, pages_in_window(pages)))
        return;
    uint32_t *notes = forks_page_notes(pages->window.start, pages->shift);
    for (size_t i = 0; notes && i < pages_in_window(pages); i++)
        notes[i] |= pages->states[i] == flags ? LEDGER_PAGE_WRITTEN : 0;
}

void census_add_inherited(struct census_count *count) {
    const struct pages *pages = &count->pages;
    uint64_t inherited = 0;
    uint64_t shared = 0;
    for (size_t i = 0; i < pages_in_window(pages); i++) {
        inherited += pages->states[i] >= PAGE_INHERITED;
        shared += pages->states[i] == (PAGE_RESIDENT | PAGE_SHARED | PAGE_INHERITED);
    }
    count->census.inherited_bytes += inherited << pages->shift;
    count->census.still_shared_bytes += shared << pages->shift;
    census_note_written(count, PAGE_RESIDENT | PAGE_INHERITED);
}
