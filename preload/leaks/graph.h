/* Follows pointers from block to block. Any aligned word that holds an address inside a block is a pointer to it. */
#pragma once

#include "preload/leaks/retention.h"

struct graph {
    struct space space;
    struct nodes nodes;
    bool uses_slack;             /* the program may write past the size that it asked for */
    uint32_t array_frame;        /* the label of new[] */
    struct retention *retention; /* while the reachable blocks are flooded, if that is wanted; else NULL */
    uint8_t color;
    uint32_t pending; /* a node's index plus one, or 0 */
};

/* These take their arguments as roots. */
void graph_reach(struct graph *graph, uintptr_t pointer);
void graph_reach_from_words(struct graph *graph, const void *words, size_t size);

/* The same for whatever can be read of a range, less the blocks in it. `holds_arena` is for glibc's own data. */
void graph_reach_from(struct graph *graph, struct range range, bool holds_arena);

/* Floods what the roots so far lead to, so that later ones are not taken for its keepers. */
void graph_flood(struct graph *graph);

/* Calls `report` for each block that the roots do not lead to. `root` is NULL for one that is lost directly, else the
 * directly lost block that leads to it. Of a cycle that nothing points to, one block is lost directly. */
typedef void graph_report(const struct node *lost, const struct node *root, void *context);
void graph_find_lost(struct graph *graph, graph_report *report, void *context);
