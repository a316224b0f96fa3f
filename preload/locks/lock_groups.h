/* The rows of the lock table: one for each global lock, and one for all locks from one stack. */
#pragma once

#include "preload/state/thread.h"

/* These return refs; 0 when the ledger is full. Past LEDGER_MAX_LOCK_GROUPS they return the `other` group. */

uint32_t lock_groups_of_stack(struct thread *thread, enum wait_kind kind, enum lock_origin origin, uint32_t stack);

/* For an address in a module's data. A large table of locks would use up the groups, so once half are gone only a
 * contended lock gets its own, and for the others this returns 0. */
uint32_t lock_groups_of_global(uintptr_t address, enum wait_kind kind, bool contended);

/* The same for a condition, semaphore or futex, which has no record to remember the answer. */
uint32_t lock_groups_of_global_object(struct thread *thread, uintptr_t address, enum wait_kind kind);

uint32_t lock_groups_other(enum wait_kind kind);

INLINE struct ledger_lock_group *lock_groups_at(uint32_t ref) {
    return ledger_at(ref);
}
