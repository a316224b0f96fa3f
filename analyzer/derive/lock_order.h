/* Cycles in the order in which a process took its locks: deadlocks that have not happened yet. */
#pragma once

#include "analyzer/profile/profile.h"

typedef bool lock_order_filter(const struct lock_order *order, const void *data);

/* A new array of cycles, as in struct process, among the orders that `keeps` lets through; NULL lets all through.
 * Locks from the same sites that form many cycles give one. */
GPtrArray *lock_order_find_cycles(const struct process *process, lock_order_filter *keeps, const void *data,
                                  bool *may_have_more);

/* A new array of the rows of TABLE_CYCLES for them. */
GArray *lock_order_rows(const GPtrArray *cycles);
