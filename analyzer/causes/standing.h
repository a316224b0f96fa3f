/* Which waits are in the midst of work, and whether what ends a chain is work or idleness. The rules go by the
 * evidence in the graph, and by no program's names; docs/waits.md has their outline.
 *
 * A lock is a way to wait for work only if its holder is a fellow worker that waits for work, or an event loop that
 * hardly ever lets go. A waiter is needed if it is a first thread, one that a first thread waits for, or one that was
 * fed often and finished. At a chain's end, a wait is work if it holds up a supplier, which waited often and was done
 * first, or if it reads a file for under half of the thread's life. */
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
