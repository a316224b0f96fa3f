/* Cycles in the order in which a process took its locks: deadlocks that have not happened yet. */
#pragma once

#include "analyzer/profile/profile.h"

/* A thread asked for one lock while it held another. */
struct order {
    const struct nest *nest;
    const struct nested *held, *taken;
};

/* Sets `process->cycles`. Each is a GArray of orders, in which each takes what the next holds. Locks from the same
 * sites that form many cycles give one. */
void lock_order_find_cycles(struct process *process);
