#include "preload/memory/census_heap.h"

#include "common/sys.h"
#include "preload/memory/blocks.h"
#include "preload/memory/forks.h"
#include "preload/memory/mappings.h"

enum {
    LEAF_BYTES = 1 << SHADOW_LEAF_BITS,
    LEAF_PAGES = LEAF_BYTES >> SHADOW_PAGE_BITS,
    LEAST_MAPPED_BYTES = 64 << 10, /* of a block that glibc maps by itself */
    PLANES = 2,                    /* blocks are aligned to 8 bytes at least */
};

/* One plane of a leaf of the shadow. Reading a page of it that was never written would make that look like memory of
 * ours. */
struct plane {
    uint32_t *words; /* or NULL */
    uintptr_t first_page;
    unsigned char written[LEAF_PAGES / 4 + 32];
};

/* A pass over one range of the allocator's, a window at a time. */
struct pass {
    struct census_count *count;
    struct pages *pages;
    uintptr_t page_bytes;
    uintptr_t leaf_key; /* of the planes */
    struct plane planes[PLANES];
    bool has_absence;    /* in the window */
    uintptr_t free_from; /* the end of the last block */
    uint32_t last_stack;
    uint64_t free_bytes, top_bytes; /* the latter since the last block */
};

static uint64_t own_bytes(const struct pass *pass, struct range range) {
    return pages_count_bytes(pass->pages, range, PAGE_INHERITED);
}

static uint32_t stack_of(struct block block) {
    return ((const struct ledger_record *)ledger_at(block.site))->stack;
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
    uint64_t bytes = own_bytes(pass, range);
    pass->count->census.pinned_bytes += bytes;
    pass->free_bytes += bytes;
    census_add_share(pass->count, SHARE_PINNED, stack, bytes);
}

/* Free memory up to `end`. What shares a page with a block is pinned by that block, and whole pages could be returned.
 */
static void add_gap(struct pass *pass, uintptr_t end, uint32_t next_stack) {
    uintptr_t start = pass->free_from;
    if (start >= end)
        return;
    struct range whole = {ROUND_UP(start, pass->page_bytes), end & ~(pass->page_bytes - 1)};
    if (whole.start > whole.end)
        whole.start = whole.end = start + (end - start) / 2;
    uint64_t bytes = own_bytes(pass, whole);
    pass->count->census.free_page_bytes += bytes;
    pass->free_bytes += bytes;
    pass->top_bytes += bytes;
    pin(pass, (struct range){start, whole.start}, pass->last_stack);
    pin(pass, (struct range){whole.end, end}, next_stack);
    pass->free_from = end;
}

/* Of the block's part in the window. */
static void add_absence(const struct pass *pass, struct block block) {
    struct range window = pass->pages->window;
    struct range part = {MAX(block.address, window.start), MIN(block.address + block.size, window.end)};
    uint64_t bytes = part.start < part.end ? part.end - part.start - pages_count_bytes(pass->pages, part, 0) : 0;
    pass->count->census.absent_bytes += bytes;
    census_add_share(pass->count, SHARE_ABSENT, stack_of(block), bytes);
}

INLINE void add_block(struct pass *pass, struct block block) {
    struct ledger_census *census = &pass->count->census;
    if (!block.site)
        return;
    if (pass->has_absence)
        add_absence(pass, block);
    if (!census->thorough)
        return;
    /* A word does not say in which half of its granule a block starts, but blocks do not overlap. */
    uintptr_t start = MAX(block.address, pass->free_from);
    start -= start - pass->free_from == 16 && process.granule_shift > SHADOW_FINEST_SHIFT ? 16 : 0;
    uint32_t stack = stack_of(block);
    add_gap(pass, start, stack);
    size_t footprint = footprint_bytes(block.size);
    census->overhead_bytes += block.size < BLOCK_BIG_BYTES
                                  ? footprint - block.size
                                  : own_bytes(pass, (struct range){start + block.size, start + footprint});
    pass->free_from = start + footprint;
    pass->last_stack = stack;
    pass->top_bytes = 0;
}

static void open_planes(struct pass *pass) {
    uintptr_t address = pass->pages->window.start;
    for (uintptr_t i = 0; i < PLANES && pass->leaf_key != shadow_key(address); i++) {
        struct plane *plane = &pass->planes[i];
        plane->words = process.sparse ? NULL : shadow_words(address + 8 * i, process.granule_shift, false);
        if (!plane->words)
            continue;
        plane->first_page = (uintptr_t)(plane->words - SHADOW_SLOTS_WORDS) & ~(pass->page_bytes - 1);
        uintptr_t end = (uintptr_t)(plane->words + (LEAF_BYTES >> process.granule_shift));
        if (SYS(mincore, plane->first_page, end - plane->first_page, plane->written) != 0)
            plane->words = NULL;
    }
    pass->leaf_key = shadow_key(address);
}

INLINE bool is_written(const struct pass *pass, const struct plane *plane, const uint32_t *word) {
    return plane->written[((uintptr_t)word - plane->first_page) >> pass->pages->shift] & 1;
}

/* The planes in which a small block may start in this page of the shadow's. False if there is none. */
INLINE bool find_used(const struct pass *pass, uintptr_t page, uint32_t *used[PLANES]) {
    for (const struct plane *plane = pass->planes; plane < pass->planes + PLANES; plane++) {
        const uint32_t *first = plane->words ? shadow_word_in(plane->words, page, process.granule_shift) : NULL;
        bool any = first && (is_written(pass, plane, first) ||
                             is_written(pass, plane, first + (BLOCK_BIG_BYTES >> process.granule_shift) - 1));
        used[plane - pass->planes] = any ? plane->words : NULL;
    }
    return used[0] || used[1];
}

INLINE struct block small_block_at(uint32_t *const used[PLANES], uintptr_t plane, uintptr_t address) {
    const uint32_t *word = used[plane] ? shadow_word_in(used[plane], address, process.granule_shift) : NULL;
    return word && PEEK(*word) ? blocks_read(word, address + 8 * plane) : (struct block){0};
}

static struct block big_block_from(const struct pass *pass, uintptr_t page) {
    const struct plane *plane = pass->planes;
    bool any = plane->words && is_written(pass, plane, shadow_slot_in(plane->words, page));
    return any ? blocks_read_slot(plane->words, page) : (struct block){0};
}

static struct block big_block_before(const struct pass *pass) {
    uintptr_t start = pass->pages->window.start;
    struct block block = process.sparse ? (struct block){0} : blocks_find_big_around(start);
    return block.address < start ? block : (struct block){0};
}

/* A small block reaches no further than the next page. */
static bool may_lack_pages(const struct pass *pass, uintptr_t page) {
    struct range reach = {page, MIN(page + 2 * (uintptr_t)BLOCK_BIG_BYTES, pass->pages->window.end)};
    return pages_count_bytes(pass->pages, reach, 0) < reach.end - reach.start;
}

static void add_blocks(struct pass *pass) {
    struct block before = big_block_before(pass);
    if (before.site && pass->has_absence)
        add_absence(pass, before);
    open_planes(pass);
    if (!pass->planes[0].words && !pass->planes[1].words)
        return;
    for (uintptr_t page = pass->pages->window.start; page < pass->pages->window.end; page += BLOCK_BIG_BYTES) {
        uint32_t *used[PLANES];
        if (find_used(pass, page, used) && (pass->count->census.thorough || may_lack_pages(pass, page)))
            for (uintptr_t at = page; at < page + BLOCK_BIG_BYTES; at += (uintptr_t)1 << process.granule_shift)
                for (uintptr_t plane = 0; plane < PLANES; plane++)
                    add_block(pass, small_block_at(used, plane, at));
        add_block(pass, big_block_from(pass, page));
    }
}

/* The first small block from `start` on, or backwards if `end` is lower. Both are in one page of the shadow's. */
static struct block seek_small_block(const struct pass *pass, uintptr_t start, uintptr_t end) {
    uint32_t *used[PLANES];
    uintptr_t granule = (uintptr_t)1 << process.granule_shift;
    uintptr_t page = start & ~(uintptr_t)(BLOCK_BIG_BYTES - 1);
    if (shadow_key(page) != pass->leaf_key || !find_used(pass, page, used))
        return (struct block){0};
    for (uintptr_t at = start & -granule; at >= MIN(start, end) && at <= MAX(start, end);
         at += start < end ? granule : -granule) {
        for (uintptr_t plane = 0; plane < PLANES; plane++) {
            struct block block = small_block_at(used, plane, at);
            if (block.site)
                return block;
        }
    }
    return (struct block){0};
}

static bool covers(struct block block, uintptr_t address) {
    return block.site && address - block.address < footprint_bytes(block.size) + 16;
}

/* The block that starts last before the middle of the page. Over many pages, that is fair to each stack. */
static struct block block_before_middle(const struct pass *pass, uintptr_t page, struct block big) {
    uintptr_t middle = page + BLOCK_BIG_BYTES / 2;
    if (big.site && middle - big.address < big.size)
        return big;
    struct block small = seek_small_block(pass, middle, page);
    small = small.site ? small : seek_small_block(pass, page - 1, page - BLOCK_BIG_BYTES);
    return small.address > big.address ? small : big;
}

static void note_owner(const struct pass *pass, uint32_t *note, uintptr_t page, struct block owner, struct block next) {
    const struct census_count *count = pass->count;
    if (!covers(owner, page) && owner.address < page)
        owner = next.site ? next : seek_small_block(pass, page + BLOCK_BIG_BYTES / 2, page + BLOCK_BIG_BYTES - 1);
    bool is_free = !process.sparse && !count->has_unrecorded;
    census_note_owner(count, note,
                      owner.site ? stack_of(owner)
                      : is_free  ? count->free_stack
                                 : MARKER_UNKNOWN,
                      owner.site);
}

/* Finds each page's owner. In a child, a page below `new_from` that holds no block of its own is inherited. */
static void sort_pages(struct pass *pass, uintptr_t new_from) {
    struct pages *pages = pass->pages;
    const struct census_count *count = pass->count;
    uint32_t *notes = count->notes_owners ? forks_page_notes(pages->window.start, pages->shift) : NULL;
    struct block big = big_block_before(pass);
    open_planes(pass);
    bool has_blocks = big.site || pass->planes[0].words || pass->planes[1].words;
    for (uintptr_t page = pages->window.start; page < pages->window.end; page += BLOCK_BIG_BYTES) {
        size_t index = (page - pages->window.start) >> pages->shift;
        uintptr_t middle = page + BLOCK_BIG_BYTES / 2;
        struct block next = big_block_from(pass, page);
        if (pages->states[index] && !(page & (pass->page_bytes - 1))) {
            struct block owner =
                has_blocks ? block_before_middle(pass, page, next.site && next.address <= middle ? next : big) : big;
            bool is_inherited = page < new_from && !covers(owner, middle);
            pages->states[index] |= is_inherited ? PAGE_INHERITED : 0;
            if (notes && is_inherited)
                census_note_owner(count, &notes[index], MARKER_UNKNOWN, false);
            else if (notes)
                note_owner(pass, &notes[index], page, owner, next);
        }
        big = next.site ? next : big;
    }
}

/* Far from any block, what another allocator seems to have is more likely a raw system call's. */
static bool is_near_blocks(const struct pass *pass, struct range window) {
    return process.sparse || !process.foreign_allocator || pass->free_from > window.start ||
           shadow_words(window.start, process.granule_shift, false) || blocks_find_big_around(window.start).site ||
           shadow_words((window.start | (LEAF_BYTES - 1)) + 1, process.granule_shift, false);
}

static void add_window(struct pass *pass, struct range window, enum census_place place) {
    struct census_count *count = pass->count;
    if (place == PLACE_OTHER && !count->is_child && !is_near_blocks(pass, window))
        return;
    pages_read(pass->pages, window, PAGES_ANONYMOUS);
    uint64_t bytes = pages_count_bytes(pass->pages, window, 0);
    pass->has_absence = bytes < window.end - window.start;
    if (bytes && (count->is_child || count->notes_owners))
        sort_pages(pass, !count->is_child ? 0 : place == PLACE_BREAK ? forks_heritage.break_end : UINTPTR_MAX);
    if (bytes && count->is_child) {
        census_add_inherited(count);
        bytes = own_bytes(pass, window);
    }
    count->census.allocator_bytes += bytes;
    if (pass->has_absence || count->census.thorough)
        add_blocks(pass);
    if (count->census.thorough)
        add_gap(pass, window.end, pass->last_stack);
}

static uintptr_t add_range(struct pass *pass, struct range range, enum census_place place) {
    struct ledger_census *census = &pass->count->census;
    pass->free_from = range.start;
    pass->last_stack = MARKER_UNKNOWN;
    do {
        struct range window = pages_first_window(range);
        add_window(pass, window, place);
        range.start = window.end;
    } while (range.start < range.end && !census_must_stop(pass->count));
    if (range.start == range.end && place == PLACE_ARENA && !process.foreign_allocator) {
        census->arenas++;
        census->arena_top_bytes += pass->top_bytes;
        census->arena_free_bytes += pass->free_bytes;
        census->largest_arena_free_bytes = MAX(census->largest_arena_free_bytes, pass->free_bytes);
    }
    return range.start;
}

/* Outside its arenas, glibc has only mappings of one block each. */
static uintptr_t add_mapped_blocks(struct pass *pass, struct range range) {
    uintptr_t page_bytes = pass->page_bytes;
    uintptr_t reached = range.start;
    for (uintptr_t at = range.start; at < range.end;) {
        if (reached > range.start && census_must_stop(pass->count))
            return reached;
        struct block block = blocks_find_big_around(at + page_bytes);
        struct range own = {MAX(block.address & ~(page_bytes - 1), reached),
                            MIN(ROUND_UP(block.address + block.size + 1, page_bytes), range.end)};
        if (!block.site || own.start >= own.end) {
            reached = at;
            at += LEAST_MAPPED_BYTES;
        } else if ((at = reached = add_range(pass, own, PLACE_OTHER)) < own.end) {
            return reached;
        }
    }
    return range.end;
}

uintptr_t census_count_heap(struct census_count *count, struct range range, enum census_place place) {
    struct pass pass = {count, &count->pages, .page_bytes = (uintptr_t)1 << count->pages.shift};
    bool is_all_known = !process.sparse && !process.foreign_allocator && !count->has_unrecorded && !count->is_child &&
                        !mappings_have_blocked_break();
    return place == PLACE_OTHER && is_all_known ? add_mapped_blocks(&pass, range) : add_range(&pass, range, place);
}
