/* Classifies each wait: does it interrupt its thread's work, or is the thread waiting to be given work? The rules go by
 * the evidence in the graph, and by no program's names; docs/waits.md has their outline.
 *
 * A thread's event loop is its shallowest repeated wait for input or for another thread, and a wait far deeper than
 * that interrupts work. So does a wait for a lock, unless the holder is itself waiting for work. A sleep is work if it
 * lies in a function that the loop calls, or if it holds up a producer: a thread that waits often for its consumer, and
 * ends first. */
#pragma once

#include "analyzer/causes/graph.h"

/* Sets each node's `held_lock`, `is_parked`, `interrupts_work` and `wait_class`, and each group's `is_awaited`. */
void wait_class_assign(struct graph *graph);

/* What --idle, --not-idle and --no-idle say of the waits at a stack; WAIT_CLASS_UNSURE if nothing. */
enum wait_class wait_class_by_options(struct view *view, const struct process *process, int32_t stack);

/* Whether other threads woke it often, each time after a short wait. */
bool wait_is_woken_often(const struct node *node);

/* Whether other threads ended little of it: the rest timed out, or was ended from outside the run. */
bool wait_is_mostly_unwoken(const struct node *node);

/* Whether enough of the time at this stack kept others from `held_lock` for it to count as a hold of that lock. */
bool wait_is_a_hold(const struct node *node);

/* Whether the waiter is a producer for the thread that it waited for, as one that ends before that thread must be. */
bool wait_is_of_producer(const struct graph *graph, const struct node *node, const struct task *consumer);

/* Whether only the program's shutdown woke it. */
bool wait_ends_at_shutdown(const struct graph *graph, const struct node *node);
