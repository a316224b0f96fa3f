/* Follows every chain to its end, and so finds each node's `shares`. */
#pragma once

#include "analyzer/causes/graph.h"

void origins_trace(struct graph *graph);

/* How much of a node's time ends at the origin, from 0 to 1. */
double origins_part(const struct node *node, const struct origin *origin);

/* The same for what goes along one of its edges. */
double origins_part_along(struct graph *graph, const struct node *node, const struct edge *edge,
                          const struct origin *origin);

/* Where the part of a node's time ends that has no edge. */
const struct origin *origins_own(struct graph *graph, const struct node *node, enum wait_class wait_class);

const struct origin *origins_run_queue(struct graph *graph);
