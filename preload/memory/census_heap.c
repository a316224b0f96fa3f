#include "preload/memory/census_heap.h"

#include "common/sys.h"
#include "preload/memory/blocks.h"

enum {
    LEAF_BYTES = 1 << SHADOW_LEAF_BITS,
    LEAF_PAGES = LEAF_BYTES >> SHADOW_PAGE_BITS,
    LEAST_MAPPED_BYTES = 64 << 10, /* of a block that glibc maps by itself */
    PLANES = 2,                    /* blocks are aligned to 8 bytes at least */
};

/* A pass over one range of the allocator's, a leaf of the shadow at a time. */
struct pass {
    struct census_count *count;
    struct range window;
    unsigned char resident[LEAF_PAGES]; /* for each page of the window */
    uintptr_t free_from;                /* the end of the last block */
    uint32_t last_stack;
    uint64_t free_bytes, top_bytes; /* the latter since the last block */
};

void census_flush_share(struct census_count *count) {
    if (count->share_bytes)
        map_put(count->shares, count->share_key, (char *)map_get(count->shares, count->share_key) + count->share_bytes);
    count->share_bytes = 0;
}

void census_add_share(struct census_count *count, enum share_kind kind, uint32_t stack, uint64_t bytes) {
    uint64_t key = (uint64_t)(kind + 1) << 32 | stack;
    if (bytes && key != count->share_key)
        census_flush_share(count);
    count->share_key = bytes ? key : count->share_key;
    count->share_bytes += bytes;
}

/* How much of the range, as far as it is in the window, is in RAM. */
static uint64_t resident_bytes(const struct pass *pass, struct range range) {
    uintptr_t page_bytes = pass->count->page_bytes;
    unsigned shift = (unsigned)__builtin_ctzll(page_bytes);
    uint64_t bytes = 0;
    range.end = MIN(range.end, pass->window.end);
    for (uintptr_t at = MAX(range.start, pass->window.start), end; at < range.end; at = end) {
        end = MIN((at | (page_bytes - 1)) + 1, range.end);
        bytes += pass->resident[(at - pass->window.start) >> shift] & 1 ? end - at : 0;
    }
    return bytes;
}

/* What the allocator sets aside for a block: glibc's chunk, or a size class of four to each power of two. */
static size_t footprint_bytes(size_t size) {
    if (!process.foreign_allocator)
        return MAX(ROUND_UP(size + sizeof(size_t), 16), (size_t)32);
    return size <= 8    ? 8
           : size <= 64 ? ROUND_UP(size, 16)
                        : ROUND_UP(size, (size_t)1 << (61 - __builtin_clzll(size - 1)));
}

static void pin(struct pass *pass, struct range range, uint32_t stack) {
    uint64_t bytes = resident_bytes(pass, range);
    pass->count->census->pinned_bytes += bytes;
    pass->free_bytes += bytes;
    census_add_share(pass->count, SHARE_PINNED, stack, bytes);
}

/* Free memory up to `end`. What shares a page with a block is pinned by that block, and whole pages could be returned.
 */
static void add_gap(struct pass *pass, uintptr_t end, uint32_t next_stack) {
    uintptr_t start = pass->free_from;
    uintptr_t page_bytes = pass->count->page_bytes;
    if (start >= end)
        return;
    struct range whole = {ROUND_UP(start, page_bytes), end & ~(page_bytes - 1)};
    if (whole.start > whole.end)
        whole.start = whole.end = start + (end - start) / 2;
    uint64_t bytes = resident_bytes(pass, whole);
    pass->count->census->free_page_bytes += bytes;
    pass->free_bytes += bytes;
    pass->top_bytes += bytes;
    pin(pass, (struct range){start, whole.start}, pass->last_stack);
    pin(pass, (struct range){whole.end, end}, next_stack);
    pass->free_from = end;
}

static void add_absence(const struct pass *pass, struct block block, uint32_t stack) {
    uintptr_t end = block.address + block.size;
    uintptr_t whole_end = end & ~(pass->count->page_bytes - 1);
    uint64_t bytes = resident_bytes(pass, (struct range){block.address, end});
    if (end > pass->window.end)
        bytes += arena_count_resident_bytes((struct range){pass->window.end, whole_end}) + end - whole_end;
    pass->count->census->absent_bytes += block.size - MIN(bytes, block.size);
    census_add_share(pass->count, SHARE_ABSENT, stack, block.size - MIN(bytes, block.size));
}

INLINE void add_block(struct pass *pass, struct block block) {
    struct ledger_census *census = pass->count->census;
    if (!block.site)
        return;
    uint32_t stack = ((const struct ledger_record *)ledger_at(block.site))->stack;
    if (block.size >= BLOCK_BIG_BYTES)
        add_absence(pass, block, stack);
    if (!pass->count->is_thorough)
        return;
    /* A word does not say in which half of its granule a block starts, but blocks do not overlap. */
    uintptr_t start = MAX(block.address, pass->free_from);
    start -= start - pass->free_from == 16 && process.granule_shift > SHADOW_FINEST_SHIFT ? 16 : 0;
    add_gap(pass, start, stack);
    size_t footprint = footprint_bytes(block.size);
    census->overhead_bytes += block.size < BLOCK_BIG_BYTES
                                  ? footprint - block.size
                                  : resident_bytes(pass, (struct range){start + block.size, start + footprint});
    pass->free_from = start + footprint;
    pass->last_stack = stack;
    pass->top_bytes = 0;
}

/* Reading a page of the shadow that was never written would make it look like memory of ours. */
struct shadow_pages {
    uintptr_t first;
    unsigned char written[LEAF_PAGES / 4 + 32];
};

static uint32_t *open_plane(struct shadow_pages *pages, uintptr_t address, uintptr_t page_bytes) {
    uint32_t *words = shadow_words(address, process.granule_shift, false);
    if (!words)
        return NULL;
    pages->first = (uintptr_t)(words - SHADOW_SLOTS_WORDS) & ~(page_bytes - 1);
    uintptr_t end = (uintptr_t)(words + (LEAF_BYTES >> process.granule_shift));
    return SYS(mincore, pages->first, end - pages->first, pages->written) == 0 ? words : NULL;
}

INLINE bool is_written(const struct shadow_pages *pages, const uint32_t *word, unsigned page_shift) {
    return pages->written[((uintptr_t)word - pages->first) >> page_shift] & 1;
}

static void add_small_blocks(struct pass *pass, uintptr_t page, uint32_t *const planes[PLANES]) {
    unsigned shift = process.granule_shift;
    for (uintptr_t at = page; at < page + BLOCK_BIG_BYTES; at += (uintptr_t)1 << shift)
        for (uintptr_t plane = 0; plane < PLANES; plane++)
            if (planes[plane] && PEEK(*shadow_word_in(planes[plane], at, shift)))
                add_block(pass, blocks_read(shadow_word_in(planes[plane], at, shift), at + 8 * plane));
}

static void add_blocks(struct pass *pass) {
    struct shadow_pages pages[PLANES] = {0};
    uint32_t *planes[PLANES];
    unsigned page_shift = (unsigned)__builtin_ctzll(pass->count->page_bytes);
    for (uintptr_t plane = 0; plane < PLANES; plane++)
        planes[plane] = open_plane(&pages[plane], pass->window.start + 8 * plane, pass->count->page_bytes);
    for (uintptr_t page = pass->window.start; page < pass->window.end; page += BLOCK_BIG_BYTES) {
        uint32_t *used[PLANES] = {0};
        for (unsigned plane = 0; pass->count->is_thorough && plane < PLANES; plane++) {
            const uint32_t *first = planes[plane] ? shadow_word_in(planes[plane], page, process.granule_shift) : NULL;
            bool any = first &&
                       (is_written(&pages[plane], first, page_shift) ||
                        is_written(&pages[plane], first + (BLOCK_BIG_BYTES >> process.granule_shift) - 1, page_shift));
            used[plane] = any ? planes[plane] : NULL;
        }
        if (used[0] || used[1])
            add_small_blocks(pass, page, used);
        if (planes[0] && is_written(&pages[0], shadow_slot_in(planes[0], page), page_shift))
            add_block(pass, blocks_read_slot(planes[0], page));
    }
}

static void add_range(struct census_count *count, struct range range, enum census_place place) {
    struct ledger_census *census = count->census;
    struct pass pass = {count, .free_from = range.start};
    for (pass.window.end = range.start; pass.window.end < range.end;) {
        pass.window = (struct range){pass.window.end, MIN((pass.window.end | (LEAF_BYTES - 1)) + 1, range.end)};
        /* Far from any block, what another allocator seems to have is more likely a raw system call's. */
        bool is_near = place != PLACE_OTHER || process.sparse || pass.free_from > pass.window.start ||
                       !process.foreign_allocator || shadow_words(pass.window.start, process.granule_shift, false) ||
                       blocks_find_big_around(pass.window.start).site ||
                       shadow_words(pass.window.end, process.granule_shift, false);
        if (!is_near || SYS(mincore, pass.window.start, pass.window.end - pass.window.start, pass.resident) != 0)
            continue;
        uint64_t bytes = resident_bytes(&pass, pass.window);
        census->allocator_bytes += bytes;
        if (!process.sparse &&
            (count->is_thorough || bytes < pass.window.end - pass.window.start || pass.window.end < range.end))
            add_blocks(&pass);
        if (count->is_thorough)
            add_gap(&pass, pass.window.end, pass.last_stack);
    }
    if (place != PLACE_ARENA || process.foreign_allocator)
        return;
    census->arenas++;
    census->arena_top_bytes += pass.top_bytes;
    census->arena_free_bytes += pass.free_bytes;
    census->largest_arena_free_bytes = MAX(census->largest_arena_free_bytes, pass.free_bytes);
}

void census_count_heap(struct census_count *count, struct range range, enum census_place place) {
    if (place != PLACE_OTHER || process.sparse || process.foreign_allocator || count->has_unrecorded) {
        add_range(count, range, place);
        return;
    }
    /* Outside its arenas, glibc has only mappings of one block each. */
    for (uintptr_t at = range.start; at < range.end;) {
        struct block block = blocks_find_big_around(at + count->page_bytes);
        uintptr_t start = MAX(block.address & ~(count->page_bytes - 1), range.start);
        uintptr_t end = block.site ? MIN(ROUND_UP(block.address + block.size + 1, count->page_bytes), range.end)
                                   : at + LEAST_MAPPED_BYTES;
        if (block.site && start < end)
            add_range(count, (struct range){start, end}, place);
        at = range.start = MAX(end, at + count->page_bytes);
        range.start -= block.site ? 0 : LEAST_MAPPED_BYTES;
    }
}
