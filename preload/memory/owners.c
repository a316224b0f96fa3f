#include "preload/memory/owners.h"

#include "preload/memory/blocks.h"
#include "preload/memory/mappings.h"
#include "preload/state/host.h"
#include "preload/sys/areas.h"
#include "preload/sys/self.h"
#include "preload/unwind/objects.h"
#include "preload/unwind/stacks.h"

#include <sys/auxv.h>

enum {
    ARENA_BYTES = 64 << 20, /* glibc aligns the heaps of its other arenas to this */
    STEP_BYTES = 64 << 10,  /* less than any block that glibc maps by itself */
    MOST_SEARCHED_BYTES = 1 << 30,
};

extern void *libc_break __asm__("__curbrk");

struct walk {
    void (*visit)(const struct piece *piece, void *context);
    void *context;
    uintptr_t page_bytes, guard_end;
    bool knows_all; /* so what has no record is not malloc's */
};

uint32_t owners_caller_of(uint32_t stack) {
    return stack < MARKERS || stacks_is_overflow(stack) ? 0 : stacks_at(stacks_at(stack)->parent)->frame;
}

/* Cuts the range at the edge of the other, and returns whether what is left lies inside that. */
static bool cut(struct range *range, struct range other) {
    bool is_inside = range_contains(&other, range->start);
    if (is_inside || (other.start < other.end && range_contains(range, other.start)))
        range->end = MIN(range->end, is_inside ? other.end : other.start);
    return is_inside;
}

static bool cut_at_own(struct range *range) {
    size_t count;
    const struct range *regions = arena_regions(&count);
    bool is_own = cut(range, (struct range){(uintptr_t)self_start, (uintptr_t)wiped_end});
    for (size_t i = 0; i < count && !is_own; i++)
        is_own = cut(range, regions[i]);
    return is_own;
}

static struct range whole_pages(const struct walk *walk, struct range range) {
    return (struct range){range.start & ~(walk->page_bytes - 1), ROUND_UP(range.end, walk->page_bytes)};
}

/* The kernel joins glibc's arenas and its mappings of one block with their neighbours. */
static bool cut_at_heap(const struct walk *walk, struct range *range) {
    for (uintptr_t at = range->start; at < MIN(range->end, range->start + MOST_SEARCHED_BYTES);
         at = (at | (STEP_BYTES - 1)) + 1) {
        struct block block = blocks_find_big_around(at + walk->page_bytes - 1);
        if (block.site)
            return cut(range, whole_pages(walk, (struct range){block.address, block.address + block.size + 1}));
        if (at % ARENA_BYTES == 0 && shadow_words(at, process.granule_shift, false))
            return cut(range, (struct range){at, at + ARENA_BYTES});
    }
    return false;
}

static void find_owner(const struct walk *walk, const struct area *area, struct piece *piece) {
    struct range *range = &piece->range;
    const struct span *span = mappings_from(range->start);
    bool is_break = area->backing == AREA_BREAK;
    /* A break need not be at the edge of a page, and its spans may be as small as blocks. */
    if (span && cut(range, whole_pages(walk, span->range))) {
        piece->owner = !span->kind.anonymous ? OWNER_HEAP : is_break ? OWNER_BREAK : OWNER_MAPPING;
        piece->caller = owners_caller_of(span->stack);
    } else if (is_break) {
        bool is_libcs = cut(range, whole_pages(walk, (struct range){0, (uintptr_t)libc_break}));
        piece->owner = is_libcs || !walk->knows_all ? OWNER_HEAP : OWNER_RAW_BREAK;
    } else if (cut(range, whole_pages(walk, objects_range_of(range->start)))) {
        piece->owner = area->backing == AREA_ANONYMOUS ? OWNER_BSS : OWNER_DATA;
    } else {
        bool is_unknown = walk->knows_all && area->backing == AREA_ANONYMOUS && !cut_at_heap(walk, range);
        piece->owner = is_unknown ? OWNER_UNKNOWN : OWNER_HEAP;
    }
}

static bool visit_area(const struct area *area, void *context) {
    struct walk *walk = context;
    if (area->executable)
        walk->visit(&(struct piece){area->range, .owner = OWNER_CODE}, walk->context);
    bool is_wanted = area->writable && !area->executable && !area->shared && area->backing != AREA_FIRST_STACK;
    for (uintptr_t at = area->range.start; is_wanted && at < area->range.end;) {
        struct piece piece = {{at, area->range.end}, .follows_guard = at == walk->guard_end};
        if (!cut_at_own(&piece.range)) {
            find_owner(walk, area, &piece);
            walk->visit(&piece, walk->context);
        }
        at = piece.range.end;
    }
    walk->guard_end = !area->readable && area->range.end - area->range.start <= STEP_BYTES ? area->range.end : 0;
    return true;
}

void owners_visit(void (*visit)(const struct piece *piece, void *context), void *context) {
    const struct ledger_header *header = ledger.header;
    bool has_gaps = header->forked_from[0] || ledger_has_window(header) || process.was_paused || process.sparse ||
                    header->lost[LOST_HEAP] || header->lost[LOST_MAPPINGS] || mappings_have_blocked_break() ||
                    !(header->settings.events & (EVENT_MMAP | EVENT_LEAKS));
    areas_visit(visit_area, &(struct walk){visit, context, getauxval(AT_PAGESZ),
                                           .knows_all = !has_gaps && !process.foreign_allocator});
}
