#include "preload/leaks/lost.h"

#include "preload/leaks/records.h"
#include "preload/sys/map.h"
#include "preload/unwind/stacks.h"

enum { MOST_KINDS_OF_CYCLE = 1024 };

struct lost {
    struct map rows;
    struct map cycle_numbers; /* by a hash of the stacks */
    struct map last_roots;    /* by stack: of the last cycle that had it */
    uint32_t cycle_count;
    bool is_full;
};

static const struct ledger_record *site_of(const struct node *node) {
    return ledger_at(node->site);
}

static uint64_t mix(uint64_t value) {
    value *= HASH_MULTIPLIER;
    return (value ^ value >> 32) * HASH_MULTIPLIER;
}

/* Cycles of blocks from the same stacks get one number. 0 if there is no room. */
static uint32_t number_cycle(struct lost *lost, const struct graph *graph, const struct node *root) {
    uint64_t key = 0;
    for (const struct node *node = root; node; node = graph_next_lost(graph, node)) {
        uint64_t stack = site_of(node)->stack + 1;
        if (node->on_cycle && map_get(&lost->last_roots, stack) != root &&
            map_put(&lost->last_roots, stack, (void *)root))
            key += mix(stack);
    }
    uintptr_t number = (uintptr_t)map_get(&lost->cycle_numbers, key | 1);
    if (!number && lost->cycle_count < MOST_KINDS_OF_CYCLE)
        map_put(&lost->cycle_numbers, key | 1, (void *)(number = ++lost->cycle_count));
    return (uint32_t)number;
}

static struct leaks_row *find_row(struct lost *lost, const struct ledger_record *site, uint32_t root, uint32_t cycle) {
    uint64_t key =
        (((uint64_t)site->thread << 2 * STACK_BITS | (uint64_t)site->stack << STACK_BITS | root) ^ mix(cycle)) + 1;
    struct leaks_row *row = map_get(&lost->rows, key);
    if (row)
        return row;
    row = records_add(RECORD_LEAKS, site->thread, site->stack);
    if (!row || !map_put(&lost->rows, key, row))
        return NULL;
    row->root = root;
    row->cycle = cycle;
    return row;
}

static void count(const struct graph *graph, const struct node *root, void *context) {
    struct lost *lost = context;
    uint32_t cycle = root->on_cycle ? number_cycle(lost, graph, root) : 0;
    for (const struct node *node = root; node; node = graph_next_lost(graph, node)) {
        struct leaks_row *row = find_row(lost, site_of(node), node == root ? 0 : site_of(root)->stack, cycle);
        if (!row) {
            lost->is_full = true;
            return;
        }
        row->count++;
        row->bytes += node->size;
        row->cycle_count += cycle && node->on_cycle;
    }
}

bool lost_record(struct graph *graph) {
    struct lost lost = {0};
    graph_find_lost(graph, count, &lost);
    return !lost.is_full;
}
