#include "preload/hooks/bulk_frees.h"

#include "common/sys.h"
#include "preload/calls/allocate.h"
#include "preload/unwind/code.h"
#include "preload/unwind/stacks.h"

#include <string.h>

enum { PAGE_BYTES = 1 << SHADOW_PAGE_BITS, LEAF_BYTES = 1 << SHADOW_LEAF_BITS, BATCH_PAGES = 256, MIB_LENGTH = 3 };

typedef int name_to_mib_function(const char *name, size_t *mib, size_t *length);
typedef int by_mib_function(const size_t *mib, size_t length, void *old, size_t *old_size, void *new, size_t new_size);

/* The start of mimalloc's mi_heap_area_t, which is the same in all versions. */
struct heap_area {
    uintptr_t blocks;
    size_t reserved_bytes, committed_bytes;
};

typedef bool area_visitor(const void *heap, const struct heap_area *area, void *block, size_t size, void *context);
typedef bool visit_heap_function(const void *heap, bool visits_blocks, area_visitor *visitor, void *context);

struct sweep {
    by_mib_function *by_mib; /* or NULL, to take the blocks of any arena */
    const struct patch *control;
    size_t lookup_mib[MIB_LENGTH], lookup_length, arena;
    uintptr_t asked_page;
    uint32_t asked_label; /* a frame */
    bool is_label_of_jemalloc, is_page_taken, has_taken;
};

static uintptr_t bias_of(const struct patch *patch) {
    return patch->entry - patch->plan.address;
}

/* Whether it is in mallctl's module and has the same prefix. One module may have several allocators. */
static bool is_sibling(const struct patch *patch, const struct patch *control) {
    static const char *const stems[] = {"malloc",         "calloc",        "realloc",     "rallocx",
                                        "xallocx",        "valloc",        "pvalloc",     "memalign",
                                        "posix_memalign", "aligned_alloc", "operator new"};
    const char *own_stem = strstr(control->plan.name, "mallctl");
    size_t length = own_stem ? (size_t)(own_stem - control->plan.name) : 0;
    if (bias_of(patch) != bias_of(control) || strncmp(patch->plan.name, control->plan.name, length) != 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        if (strncmp(patch->plan.name + length, stems[i], strlen(stems[i])) == 0)
            return true;
    return false;
}

/* A label that is no patch's is an exported wrapper's, which calls the allocator that serves malloc. */
static bool is_label_of(uint32_t label, const struct patch *control) {
    bool is_patched = false;
    for (const struct patch *patch = NULL; (patch = patches_next(patch));) {
        const struct code *code = code_probe(LOAD(code_table), (uintptr_t)patch->label);
        if (patch->plan.role != ROLE_HEAP || LOAD(code->address) != (uintptr_t)patch->label || code->frame != label)
            continue;
        if (!is_sibling(patch, control))
            return false;
        is_patched = true;
    }
    return is_patched || range_contains(&host.allocator, control->entry);
}

/* Up to 5.3, jemalloc crashes if it is asked about another allocator's block. */
static bool is_of_jemalloc(struct sweep *sweep, struct block block) {
    uint32_t stack = ((const struct ledger_record *)ledger_at(block.site))->stack;
    if (stack < MARKERS)
        return false;
    if (sweep->asked_label != stacks_at(stack)->frame) {
        sweep->asked_label = stacks_at(stack)->frame;
        sweep->is_label_of_jemalloc = is_label_of(sweep->asked_label, sweep->control);
    }
    return sweep->is_label_of_jemalloc;
}

/* All blocks that start in one page are of one arena. */
static bool is_of_other_arena(const struct sweep *sweep, uintptr_t address) {
    return sweep->by_mib && sweep->asked_page == address / PAGE_BYTES && !sweep->is_page_taken;
}

static void take(struct sweep *sweep, struct range range, struct block block) {
    if (!block.site || !range_contains(&range, block.address))
        return;
    if (sweep->by_mib && sweep->asked_page != block.address / PAGE_BYTES) {
        if (!is_of_jemalloc(sweep, block))
            return;
        unsigned arena = 0;
        sweep->asked_page = block.address / PAGE_BYTES;
        sweep->is_page_taken = sweep->by_mib(sweep->lookup_mib, sweep->lookup_length, &arena, &(size_t){sizeof(arena)},
                                             &block.address, sizeof(block.address)) == 0 &&
                               arena == sweep->arena;
    }
    if (is_of_other_arena(sweep, block.address))
        return;
    release_note((void *)block.address, false);
    sweep->has_taken = true;
}

/* Some of the library's own pages. Reading one that was never written would make it look like memory of ours. */
struct written {
    uintptr_t first_page, end_page;
    unsigned char pages[BATCH_PAGES];
};

/* `last` is the last byte that will be asked about. */
static bool is_written(struct written *written, const void *address, const void *last) {
    uintptr_t page = (uintptr_t)address / PAGE_BYTES;
    if (page < written->first_page || page >= written->end_page) {
        written->first_page = page;
        written->end_page = MIN((uintptr_t)last / PAGE_BYTES + 1, page + BATCH_PAGES);
        if (SYS(mincore, page * PAGE_BYTES, (written->end_page - page) * PAGE_BYTES, written->pages) != 0)
            memset(written->pages, 1, sizeof(written->pages));
    }
    return written->pages[page - written->first_page] & 1;
}

/* For a range within one leaf of the shadow, and one of its planes. */
static void sweep_plane(struct sweep *sweep, struct range range, uintptr_t plane) {
    unsigned shift = process.granule_shift;
    uint32_t *words = shadow_words(range.start / 16 * 16 + plane, shift, false);
    struct written written_slots = {0}, written_words = {0};
    for (uintptr_t page = range.start / PAGE_BYTES * PAGE_BYTES; words && page < range.end; page += PAGE_BYTES) {
        uintptr_t last = MIN(page + PAGE_BYTES, range.end) - 1;
        const uint32_t *last_word = shadow_word_in(words, range.end - 1, shift);
        if (is_written(&written_slots, shadow_slot_in(words, page), shadow_slot_in(words, range.end - 1)))
            take(sweep, range, blocks_read_slot(words, page));
        if (!is_written(&written_words, shadow_word_in(words, page, shift), last_word) &&
            !is_written(&written_words, shadow_word_in(words, last, shift), last_word))
            continue;
        for (uintptr_t at = page; at <= last && !is_of_other_arena(sweep, page); at += (uintptr_t)1 << shift)
            take(sweep, range, blocks_read(shadow_word_in(words, at, shift), at + plane));
    }
}

static bool sweep_area(const void *heap, const struct heap_area *area, void *block, size_t size, void *sweep) {
    (void)heap, (void)block, (void)size;
    for (uintptr_t at = area->blocks, end = at + area->committed_bytes; at < end; at = (at | (LEAF_BYTES - 1)) + 1)
        for (uintptr_t plane = 0; plane <= 8; plane += 8)
            sweep_plane(sweep, (struct range){at, MIN((at | (LEAF_BYTES - 1)) + 1, end)}, plane);
    return true;
}

/* jemalloc cannot list an arena's blocks, so it is asked about each page that has any. */
static void sweep_all(struct sweep *sweep) {
    struct written written = {0};
    for (const struct shadow_leaf *leaf = shadow_leaves; leaf < shadow_leaves + SHADOW_LEAVES; leaf++) {
        uintptr_t key = is_written(&written, leaf, &shadow_leaves[SHADOW_LEAVES - 1]) ? LOAD(leaf->key) : 0;
        uintptr_t start = key / LEAF_BYTES * LEAF_BYTES;
        if (key && key % 2 == 0)
            sweep_plane(sweep, (struct range){start, start + LEAF_BYTES}, key % 16);
    }
}

static void *helper_of(const struct patch *patch, size_t index) {
    uint64_t address = patch->plan.helpers[index];
    return address ? (void *)(bias_of(patch) + address) : NULL;
}

static bool is_command(name_to_mib_function *to_mib, const size_t *mib, const char *name) {
    size_t known[MIB_LENGTH];
    return to_mib(name, known, &(size_t){MIB_LENGTH}) == 0 && known[0] == mib[0] && known[2] == mib[2];
}

/* arena.N.reset and arena.N.destroy neither read nor write a value. */
static void note_control(struct sweep *sweep, const struct patch *patch, const long *arguments) {
    name_to_mib_function *to_mib = helper_of(patch, 0);
    bool is_by_name = patch->plan.role == ROLE_CONTROL;
    const char *name = (const char *)arguments[0];
    const long *value = arguments + (is_by_name ? 1 : 2);
    size_t named[MIB_LENGTH + 1], length = is_by_name ? COUNT_OF(named) : (size_t)arguments[1];
    const size_t *mib = is_by_name ? named : (const size_t *)arguments[0];
    if (value[0] || value[2] || !to_mib ||
        (is_by_name && (strncmp(name, "arena.", 6) != 0 || to_mib(name, named, &length))))
        return;
    if (length != MIB_LENGTH ||
        !(is_command(to_mib, mib, "arena.0.reset") || is_command(to_mib, mib, "arena.0.destroy")))
        return;
    *sweep = (struct sweep){helper_of(patch, 1), patch, .lookup_length = MIB_LENGTH, .arena = mib[1]};
    if (sweep->by_mib && to_mib("arenas.lookup", sweep->lookup_mib, &sweep->lookup_length) == 0)
        sweep_all(sweep);
    else
        ledger_lose(LOST_HEAP);
}

bool bulk_frees_note(const struct patch *patch, const long arguments[PLAN_ARGUMENTS]) {
    struct sweep sweep = {0};
    if (!PEEK(process.recording) || !(ledger.header->settings.events & EVENT_HEAP) || !arguments[0])
        return false;
    if (patch->plan.role != ROLE_DESTROY_HEAP)
        note_control(&sweep, patch, arguments);
    else if (helper_of(patch, 0))
        ((visit_heap_function *)helper_of(patch, 0))((const void *)arguments[0], false, sweep_area, &sweep);
    else
        ledger_lose(LOST_HEAP);
    return sweep.has_taken;
}
