/* Which waits are in the midst of work, and whether what ends a chain is work or idleness. docs/waits.md states the
 * rules. They go by the evidence in the graph, and by no program's names. */
#pragma once

#include "analyzer/causes/graph.h"

/* Sets each node's `keeps`, `is_parked`, `is_mid_work` and `standing`, and each team's `is_awaited`. */
void standing_decide(struct graph *graph);

/* Whether it was woken often, and soon. */
bool standing_is_paced(const struct node *node);

/* Whether the waiter fed the thread that it waited for, as one that is done before that thread must have. */
bool standing_is_supplier(const struct graph *graph, const struct node *node, const struct actor *other);

/* Whether only the end of the run woke it. */
bool standing_is_dismissed(const struct graph *graph, const struct node *node);
