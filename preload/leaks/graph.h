/* Follows pointers from block to block. Any aligned word that holds an address inside a block is a pointer to it. */
#pragma once

#include "preload/leaks/cycles.h"
#include "preload/leaks/lost_mappings.h"
#include "preload/leaks/retention.h"

struct graph {
    struct space space;
    struct nodes nodes;
    bool uses_slack;             /* the program may write past the size that it asked for */
    uint32_t array_frame;        /* the label of new[] */
    struct retention *retention; /* while the reachable blocks are flooded, if that is wanted; else NULL */
    struct cycles *cycles;       /* while the lost ones are, if there is memory for it; else NULL */
    struct lost_mappings mappings;
    uint8_t color;
    uint32_t pending; /* a node's index plus one, or 0 */
};

/* These take their arguments as roots. */
void graph_reach(struct graph *graph, uintptr_t pointer);
void graph_reach_from_words(struct graph *graph, const void *words, size_t size);

/* The same for whatever can be read of a range, less the blocks in it. `holds_arena` is for glibc's own data. */
void graph_reach_from(struct graph *graph, struct range range, bool holds_arena);

/* The same, with the blocks in it. */
void graph_reach_from_all(struct graph *graph, struct range range);

/* Floods what the roots so far lead to, so that later ones are not taken for its keepers. */
void graph_flood(struct graph *graph);

/* Whether the floods so far have left any block out. */
bool graph_has_unreached(const struct graph *graph);

/* Calls `report` for each block that is lost directly, with a list of it and the lost blocks that it leads to. Of a
 * cycle that nothing points to, one block is lost directly. */
typedef void graph_report(const struct graph *graph, const struct node *root, void *context);
void graph_find_lost(struct graph *graph, graph_report *report, void *context);

INLINE const struct node *graph_next_lost(const struct graph *graph, const struct node *node) {
    return node->link ? &graph->nodes.all[node->link - 1] : NULL;
}
