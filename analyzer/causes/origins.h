/* Attributes each node's time to its root causes, by following its edges to their ends. */
#pragma once

#include "analyzer/causes/graph.h"

/* Sets each node's `shares` and `unattributed_part`, and each origin's `total_ns`. */
void origins_trace(struct graph *graph);

/* How much of a node's time ends at the origin, from 0 to 1. */
double origins_part(const struct node *node, const struct origin *origin);

/* The same for the time along one of its edges. */
double origins_part_along(struct graph *graph, const struct node *node, const struct edge *edge,
                          const struct origin *origin);

/* How much of a node's attributed time ends in work, from 0 to 1. */
double origins_work_part(const struct node *node);

/* The origin of a node's own time: the part that has no edge. */
const struct origin *origins_own(struct graph *graph, const struct node *node, enum wait_class wait_class);

const struct origin *origins_run_queue(struct graph *graph);
