#include "preload/leaks/nodes.h"

#include "preload/memory/blocks.h"

enum {
    BIN_SHIFT = 10,
    BINS = 1 << (SHADOW_LEAF_BITS - BIN_SHIFT),
    PLANES = 1 << SHADOW_FINEST_SHIFT,
    STRETCH_WORDS = 1024, /* no more than a page of the shadow */
    MAX_PLAIN_BYTES = 64 << 10,
};

/* The addresses of one leaf of the shadow. */
struct node_region {
    uintptr_t start;
    uint32_t *planes[PLANES / 2];
    unsigned planes_in_use;
    uint32_t *firsts; /* for each bin and one more, the first block that starts there or later */
};

static size_t page_words(void) {
    return (size_t)1 << (SHADOW_PAGE_BITS - process.granule_shift);
}

static void add_leaf(struct nodes *nodes, const struct shadow_leaf *leaf) {
    uintptr_t start = leaf->key >> SHADOW_LEAF_BITS << SHADOW_LEAF_BITS;
    uint32_t at = nodes->region_count;
    while (at > 0 && nodes->regions[at - 1].start > start)
        at--;
    if (at == 0 || nodes->regions[at - 1].start != start) {
        for (uint32_t i = nodes->region_count++; i > at; i--)
            nodes->regions[i] = nodes->regions[i - 1];
        nodes->regions[at++] = (struct node_region){.start = start};
    }
    nodes->regions[at - 1].planes[leaf->key % PLANES / 2] = leaf->words;
    nodes->regions[at - 1].planes_in_use |= 1U << leaf->key % PLANES / 2;
}

/* Counts the leaves that hold blocks, and adds them once there is room. */
static uint32_t visit_leaves(struct nodes *nodes, struct space *space) {
    uint32_t count = 0;
    struct range rest = {(uintptr_t)shadow_leaves, (uintptr_t)(shadow_leaves + SHADOW_LEAVES)};
    for (struct range piece; (piece = space_next_piece(space, &rest)).end;) {
        for (const struct shadow_leaf *leaf = (const void *)piece.start; (uintptr_t)leaf < piece.end; leaf++) {
            if (!leaf->key || leaf->key % 2)
                continue;
            count++;
            if (nodes->regions)
                add_leaf(nodes, leaf);
        }
    }
    return count;
}

/* Counts a block, and writes it down once there is room. */
INLINE void visit_block(struct nodes *nodes, struct block block) {
    if (block.site && nodes->all)
        nodes->all[nodes->count] = (struct node){block.address, block.size, .site = block.site};
    nodes->count += block.site != 0;
}

/* Only `planes` have small blocks here. A big one is the last to start in its page. */
static void visit_page(struct nodes *nodes, const struct node_region *region, size_t first, unsigned planes) {
    for (size_t at = first; planes && at < first + page_words(); at++) {
        for (unsigned rest = planes; rest; rest &= rest - 1) {
            size_t plane = (size_t)__builtin_ctz(rest);
            visit_block(nodes, blocks_read(&region->planes[plane][at],
                                           region->start + (at << process.granule_shift) + plane * 2));
        }
    }
    for (unsigned rest = region->planes_in_use; rest; rest &= rest - 1)
        visit_block(nodes, blocks_read_slot(region->planes[__builtin_ctz(rest)],
                                            region->start + (first << process.granule_shift)));
}

static void visit_blocks(struct nodes *nodes, struct space *space) {
    nodes->count = 0;
    for (const struct node_region *region = nodes->regions; region < nodes->regions + nodes->region_count; region++) {
        for (size_t first = 0; first < page_words() << (SHADOW_LEAF_BITS - SHADOW_PAGE_BITS); first += STRETCH_WORDS) {
            unsigned planes = 0;
            for (unsigned plane = 0; plane < PLANES / 2; plane++) {
                const uint32_t *words = region->planes[plane];
                if (words && !(space_is_blank(space, (uintptr_t)&words[first]) &&
                               space_is_blank(space, (uintptr_t)&words[first + STRETCH_WORDS - 1])))
                    planes |= 1U << plane;
            }
            for (size_t page = first; page < first + STRETCH_WORDS; page += page_words())
                visit_page(nodes, region, page, planes);
        }
    }
}

static bool fill_bins(struct nodes *nodes) {
    uint32_t at = 0;
    for (struct node_region *region = nodes->regions; region < nodes->regions + nodes->region_count; region++) {
        region->firsts = arena_allocate((BINS + 1) * sizeof(*region->firsts));
        if (!region->firsts)
            return false;
        for (uintptr_t bin = 0; bin <= BINS; bin++) {
            while (at < nodes->count && nodes->all[at].address < region->start + (bin << BIN_SHIFT))
                at++;
            region->firsts[bin] = at;
        }
    }
    return true;
}

/* A program may protect pages of its own blocks, as a guard for a fiber's stack. */
static void find_plain(struct nodes *nodes, uintptr_t page_bytes) {
    uintptr_t readable_page = 0;
    for (struct node *node = nodes->all; node < nodes->all + nodes->count; node++) {
        uintptr_t end = node->address + node->size;
        node->plain = node->size <= MAX_PLAIN_BYTES;
        for (uintptr_t page = node->address & ~(page_bytes - 1); node->plain && page < end; page += page_bytes) {
            node->plain = page == readable_page || arena_is_readable(page);
            readable_page = node->plain ? page : 0;
        }
        if (node->plain)
            node->address = blocks_true_start((struct block){node->address, node->size, node->site});
        nodes->span = (struct range){nodes->all->address, MAX(nodes->span.end, node->address + node->size + 1)};
    }
}

bool nodes_init(struct nodes *nodes, struct space *space) {
    *nodes = (struct nodes){0};
    nodes->regions = arena_allocate((visit_leaves(nodes, space) + 1) * sizeof(*nodes->regions));
    if (!nodes->regions)
        return false;
    visit_leaves(nodes, space);
    visit_blocks(nodes, space);
    nodes->all = arena_allocate(((size_t)nodes->count + 1) * sizeof(*nodes->all));
    if (!nodes->all)
        return false;
    visit_blocks(nodes, space);
    find_plain(nodes, space->page_bytes);
    return fill_bins(nodes);
}

uint32_t nodes_count_up_to(const struct nodes *nodes, uintptr_t address) {
    const struct node_region *region = nodes->regions;
    if (!nodes->region_count || address < region->start)
        return 0;
    for (uint32_t count = nodes->region_count; count > 1; count -= count / 2)
        region += region[count / 2].start <= address ? count / 2 : 0;
    uintptr_t bin = (address - region->start) >> BIN_SHIFT;
    if (bin >= BINS)
        return region->firsts[BINS];
    uint32_t low = region->firsts[bin];
    for (uint32_t high = region->firsts[bin + 1]; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (nodes->all[middle].address > address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}
