#include "preload/leaks/excuses.h"

#include "preload/memory/blocks.h"
#include "preload/sys/ledger.h"
#include "preload/sys/map.h"
#include "preload/sys/slow_path.h"

struct region {
    struct range range;
    size_t count;
    struct region *next;
};

/* A forked child needs none of its parent's, since its scan is wide. */
static WIPED struct {
    bool has_blocks;
    struct region *regions; /* under the slow-path lock, like the map */
    struct map by_range;
} excuses;

void excuses_add_block(uintptr_t address) {
    if (!PEEK(process.recording) || process.sparse)
        return;
    const uint32_t *word = address % sizeof(void *) ? NULL : blocks_word(address);
    struct block block = word ? blocks_read(word, address) : (struct block){0};
    block = block.site ? block : blocks_find_around(address);
    if (!block.site)
        return;
    STORE(excuses.has_blocks, true);
    if (!blocks_excuse(block.address))
        ledger_lose(LOST_HEAP);
}

void excuses_begin(void) {
    local.excuse_depth++;
    if (local.gate != THREAD_BUSY)
        local.gate = THREAD_NEW;
}

/* The beginning may have come before the program could see these functions. */
void excuses_end(void) {
    local.excuse_depth -= local.excuse_depth > 0;
}

static uint64_t key_of(struct range range) {
    return (range.start * HASH_MULTIPLIER + range.end) ?: 1;
}

void excuses_add_root(struct range range) {
    if (!PEEK(process.recording))
        return;
    SLOW_PATH_SCOPE();
    struct region *region = map_get(&excuses.by_range, key_of(range));
    if (region) {
        region->count++;
    } else if ((region = arena_allocate(sizeof(*region))) && map_put(&excuses.by_range, key_of(range), region)) {
        *region = (struct region){range, 1, excuses.regions};
        excuses.regions = region;
    } else {
        ledger_lose(LOST_MAPPINGS);
    }
}

void excuses_remove_root(struct range range) {
    SLOW_PATH_SCOPE();
    struct region *region = map_get(&excuses.by_range, key_of(range));
    if (region && region->count)
        region->count--;
}

void excuses_reach(struct graph *graph) {
    const struct nodes *nodes = &graph->nodes;
    for (const struct node *node = nodes->all; excuses.has_blocks && node < nodes->all + nodes->count; node++)
        if (blocks_is_excused(node->address))
            graph_reach(graph, node->address);
    for (const struct region *region = excuses.regions; region; region = region->next)
        if (region->count)
            graph_reach_from_all(graph, region->range);
}
