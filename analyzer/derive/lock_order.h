/* Cycles in the order in which a process took its locks: deadlocks that have not happened yet. */
#pragma once

#include "analyzer/profile/build.h"

/* Fills `process->cycles`. Locks from the same sites that form many cycles give one. */
void lock_order_find_cycles(struct process *process);
