/* Names the objects that serve as locks (see lock_waits.h). Waiters that wake each other wait for one lock. */
#pragma once

#include "analyzer/causes/graph.h"

/* A step in making the graph: gives such nodes, and their edges, their `lock`. */
void lock_names_assign(struct graph *graph);

/* The name of an entry among the process's locks, if that serves as a lock; else NULL. */
const char *lock_names_inferred(struct view *view, const struct process *process, int32_t lock);
