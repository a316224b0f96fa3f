/* Which waits are in the midst of work, and whether what ends a chain is work or idleness. The rules go by the
 * evidence in the graph, and by no program's names; docs/waits.md has their outline.
 *
 * A lock is a way to wait for work only if its holder is a fellow worker that waits for work, or an event loop that
 * hardly ever lets go. A waiter is needed if it is a first thread, one that a first thread waits for, or one that was
 * fed often and finished. At a chain's end, a wait is work if it holds up a supplier, which waited often and was done
 * first, or if it reads a file for under half of the thread's life. */
#pragma once

#include "analyzer/causes/graph.h"

/* Sets each node's `held_lock`, `is_parked`, `interrupts_work` and `wait_class`, and each group's `is_awaited`. */
void wait_class_assign(struct graph *graph);

/* Whether it was woken often, and soon. */
bool wait_is_woken_often(const struct node *node);

/* Whether the waiter fed the thread that it waited for, as one that is done before that thread must have. */
bool wait_is_of_producer(const struct graph *graph, const struct node *node, const struct task *other);

/* Whether only the end of the run woke it. */
bool wait_ends_at_shutdown(const struct graph *graph, const struct node *node);
