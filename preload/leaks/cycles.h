/* Which lost blocks are on a cycle with the one from which a flood began: those that lead back to it. */
#pragma once

#include "preload/leaks/nodes.h"

struct cycles {
    uint32_t *last_edges; /* by node: the last edge that leads to it, or 0 */
    struct back_edge {
        uint32_t source, previous;
    } * edges;
    uint32_t edge_count, edge_limit;
    uint32_t *pending;
    uint32_t source; /* the node whose pointers are being followed */
};

/* For blocks that have so many words in all. False when there is no memory. */
bool cycles_init(struct cycles *cycles, const struct nodes *nodes, uint64_t words);

/* A pointer of a block to itself is no cycle: short strings and empty lists have those. */
INLINE void cycles_add_edge(struct cycles *cycles, uint32_t target) {
    if (target == cycles->source || cycles->edge_count == cycles->edge_limit)
        return;
    cycles->edges[++cycles->edge_count] = (struct back_edge){cycles->source, cycles->last_edges[target]};
    cycles->last_edges[target] = cycles->edge_count;
}

/* Sets `on_cycle` in those blocks, and forgets the edges. No later flood may begin at a block that this one met. */
void cycles_mark(struct cycles *cycles, struct nodes *nodes, const struct node *root);
