#include "preload/leaks/retention.h"

#include "preload/leaks/places.h"
#include "preload/leaks/records.h"
#include "preload/sys/map.h"

enum {
    RUN_LENGTH = 8, /* so many roots in a row that lead to one stack's blocks are an array, and the rest count as one */
    RUN_GAP_BYTES = 4096,
    AHEAD = 16,
    MOST_DEPTH = 12,
    MOST_STEPS = 1 << 21,
    TOTAL_PER_LEAST_STEP = 4096,
};

/* A root, or the blocks from one stack that are kept through the step before. */
struct step {
    uint32_t parent; /* 0 for a root */
    uint32_t stack;  /* a root's index, for a root */
    uint32_t depth, number;
    uint64_t count, bytes, all_bytes;
};

struct paths {
    struct step *steps;
    uint32_t count;
    struct map by_key;
    uint64_t last_key;
    uint32_t last;
};

static const struct ledger_record *site_of(const struct node *node) {
    return ledger_at(node->site);
}

bool retention_init(struct retention *retention, const struct nodes *nodes) {
    size_t count = (size_t)nodes->count + 2;
    uint64_t words = count;
    for (const struct node *node = nodes->all; node < nodes->all + nodes->count; node++)
        words += node->size / sizeof(uintptr_t) + 4;
    *retention = (struct retention){
        .edges = {1, arena_allocate(count * sizeof(uint32_t)), .is_rooted = arena_allocate(count)},
        .nodes = arena_allocate(count * sizeof(uint32_t)),
        .finders = arena_allocate(count * sizeof(uint32_t)),
        .edge_limit = (uint32_t)MIN(words, (uint64_t)INT32_MAX),
        .roots = arena_allocate(count * sizeof(struct root)),
    };
    retention->edges.targets = arena_allocate((size_t)retention->edge_limit * sizeof(uint32_t));
    return count < RETENTION_ROOT && retention->edges.firsts && retention->edges.is_rooted &&
           retention->edges.targets && retention->nodes && retention->finders && retention->roots;
}

uint32_t retention_add_root(struct retention *retention, const struct node *node, uintptr_t address) {
    bool goes_on = retention->run.stack == site_of(node)->stack && address - retention->run.address <= RUN_GAP_BYTES;
    retention->run.length = goes_on ? retention->run.length + 1 : 1;
    retention->run.address = address;
    retention->run.stack = site_of(node)->stack;
    if (retention->run.length <= RUN_LENGTH)
        retention->roots[retention->root_count++] = (struct root){address, retention->thread};
    return RETENTION_ROOT | (retention->root_count - 1);
}

/* 0 when there is no room. A stack that is on the path already is a chain, such as a list, and stays one step. */
static uint32_t step_from(struct paths *paths, uint32_t parent, uint32_t stack) {
    uint64_t key = ((uint64_t)parent << 32 | stack) + 1;
    if (key == paths->last_key)
        return paths->last;
    paths->last_key = key;
    for (uint32_t at = parent; at && paths->steps[at].parent; at = paths->steps[at].parent)
        if (paths->steps[at].stack == stack)
            return paths->last = at;
    parent = parent && paths->steps[parent].depth == MOST_DEPTH ? paths->steps[parent].parent : parent;
    key = ((uint64_t)parent << 32 | stack) + 1;
    paths->last = (uint32_t)(uintptr_t)map_get(&paths->by_key, key);
    if (paths->last || paths->count == MOST_STEPS || !map_put(&paths->by_key, key, (void *)(uintptr_t)paths->count))
        return paths->last;
    paths->steps[paths->count] = (struct step){parent, stack, .depth = parent ? paths->steps[parent].depth + 1 : 0};
    return paths->last = paths->count++;
}

static bool record_paths(const struct retention *retention, const struct paths *paths) {
    struct step *steps = paths->steps;
    for (uint32_t at = paths->count; at-- > 1;)
        steps[steps[at].parent].all_bytes += steps[at].all_bytes += steps[at].bytes;
    for (uint32_t at = 1, number = 0; at < paths->count; at++) {
        if (steps[at].all_bytes <= steps->all_bytes / TOTAL_PER_LEAST_STEP)
            continue;
        struct ledger_retainer *row = records_add(RECORD_RETAINER, 0, steps[at].parent ? steps[at].stack : 0);
        if (!row)
            return false;
        if (!steps[at].parent)
            places_describe(row, retention->roots[steps[at].stack].address, retention->roots[steps[at].stack].thread);
        row->parent = steps[steps[at].parent].number;
        row->count = steps[at].count;
        row->bytes = steps[at].bytes;
        steps[at].number = ++number;
    }
    return true;
}

static struct retained_row *find_row(struct map *rows, const struct ledger_record *site) {
    uint64_t key = ((uint64_t)site->thread << 32 | site->stack) + 1;
    struct retained_row *row = map_get(rows, key);
    if (!row && (row = records_add(RECORD_RETAINED, site->thread, site->stack)) && !map_put(rows, key, row))
        return NULL;
    return row;
}

/* A block that several keep has no dominator, and goes by the way on which it was first found. That and the dominator
 * both come before it. */
bool retention_record(struct retention *retention, const struct nodes *nodes) {
    uint32_t *dominators = dominators_find(&retention->edges);
    struct paths paths = {arena_allocate(MOST_STEPS * sizeof(struct step)), .count = 1};
    struct map rows = {0};
    struct retained_row *row = NULL;
    if (!dominators || !paths.steps)
        return false;
    uint32_t *steps = retention->finders;
    uint32_t *top_sites = dominators;
    for (uint32_t vertex = 1, row_site = 0; vertex < retention->edges.vertex_count; vertex++) {
        const struct node *node = &nodes->all[retention->nodes[vertex]];
        if (vertex + AHEAD < retention->edges.vertex_count)
            __builtin_prefetch(&nodes->all[retention->nodes[vertex + AHEAD]]);
        uint32_t before = dominators[vertex] ?: retention->finders[vertex];
        top_sites[vertex] = dominators[vertex] ? top_sites[dominators[vertex]] : node->site;
        uint32_t parent = before & RETENTION_ROOT ? step_from(&paths, 0, before & ~RETENTION_ROOT) : steps[before];
        steps[vertex] = parent ? step_from(&paths, parent, site_of(node)->stack) : 0;
        paths.steps[steps[vertex]].count++;
        paths.steps[steps[vertex]].bytes += node->size;
        row = top_sites[vertex] == row_site ? row : find_row(&rows, ledger_at(row_site = top_sites[vertex]));
        if (!row)
            return false;
        row->count++;
        row->bytes += node->size;
    }
    return record_paths(retention, &paths);
}
