/* What keeps the reachable blocks alive. The flood notes every pointer that it meets, breadth first, and the blocks'
 * dominators are worked out from those. For use under the slow-path lock. */
#pragma once

#include "preload/leaks/dominators.h"
#include "preload/leaks/nodes.h"

struct retention {
    struct edges edges; /* a vertex is a block's place in the order of the flood, from 1 */
    uint32_t *nodes;    /* by vertex: its index among the nodes */
    uint32_t *finders;  /* by vertex: the vertex that led to it first, or RETENTION_ROOT and a root's index */
    uint32_t source;    /* the vertex whose pointers are being followed; 0 for the roots */
    uint32_t followed;  /* how many have been */
    uint32_t edge_count, edge_limit;
    uintptr_t thread; /* whose roots are being read, or 0 */
    struct root {
        uintptr_t address, thread;
    } * roots;
    uint32_t root_count;
    struct {
        uintptr_t address;
        uint32_t stack, length;
    } run; /* of roots that lead to blocks from one stack */
};

#define RETENTION_ROOT (UINT32_C(1) << 31)

/* False when there is no memory. */
bool retention_init(struct retention *retention, const struct nodes *nodes);

uint32_t retention_add_root(struct retention *retention, const struct node *node, uintptr_t address);

/* A pointer at `address` leads to the node, whose `link` becomes its vertex. */
INLINE void retention_add_edge(struct retention *retention, const struct nodes *nodes, struct node *node,
                               uintptr_t address) {
    struct edges *edges = &retention->edges;
    if (!node->link) {
        node->link = edges->vertex_count++;
        retention->nodes[node->link] = (uint32_t)(node - nodes->all);
        retention->finders[node->link] = retention->source ?: retention_add_root(retention, node, address);
    }
    if (!retention->source)
        edges->is_rooted[node->link] = true;
    else if (node->link != retention->source && retention->edge_count < retention->edge_limit)
        edges->targets[retention->edge_count++] = node->link;
}

/* The next block whose pointers are to be followed, or NULL. */
INLINE struct node *retention_next(struct retention *retention, const struct nodes *nodes) {
    enum { AHEAD = 8 };
    if (retention->followed + 2 * AHEAD < retention->edges.vertex_count) {
        __builtin_prefetch(&nodes->all[retention->nodes[retention->followed + 2 * AHEAD]]);
        __builtin_prefetch((const void *)nodes->all[retention->nodes[retention->followed + AHEAD]].address);
    }
    retention->source = retention->followed + 1 < retention->edges.vertex_count ? ++retention->followed : 0;
    retention->edges.firsts[retention->source ?: retention->followed + 1] = retention->edge_count;
    return retention->source ? &nodes->all[retention->nodes[retention->source]] : NULL;
}

/* Writes the table `retained` and the retainers. False when there is no memory. */
bool retention_record(struct retention *retention, const struct nodes *nodes);
