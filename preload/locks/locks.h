/* Which lock an address is, and the group that it is reported in. The caller holds the thread's gate.
 *
 * A lock's shadow word names its record in the ledger. The record has a guard: for a lock on the heap, the shadow word
 * of the block around it. So a lock that is freed without being destroyed still ends, at no cost to `free`. */
#pragma once

#include "preload/state/thread.h"

/* A lock past the limit on records has only its group. Both are 0 when the ledger is full. */
struct lock_id {
    struct ledger_lock *lock;
    uint32_t group; /* ref */
};

INLINE struct ledger_lock **locks_hint(struct thread *thread, uintptr_t address) {
    return &thread->lock_hints[address * HASH_MULTIPLIER >> 57];
}
_Static_assert(THREAD_LOCK_HINTS == 1 << 7, "locks_hint takes seven bits");

INLINE bool locks_is_at(const struct ledger_lock *lock, uintptr_t address) {
    return lock && LOAD(lock->address) == address && PEEK(*lock->guard) == lock->guard_value;
}

/* NULL if it has no record. */
struct ledger_lock *locks_find(struct thread *thread, uintptr_t address);

/* Finds the lock, or else begins one. With `contended` it gets a record and a group if there is any way. */
struct lock_id locks_get(struct thread *thread, const struct caller *caller, uintptr_t address, enum wait_kind kind,
                         bool contended);

/* The group of a condition, semaphore or futex that was waited on at `stack`. It has no record, and may be gone. */
uint32_t locks_group_of_object(struct thread *thread, uintptr_t address, enum wait_kind kind, uint32_t stack);

/* A lock has been initialised here. */
void locks_begin(struct thread *thread, const struct caller *caller, uintptr_t address, enum wait_kind kind);

/* The lock has been destroyed. */
void locks_end(uintptr_t address);
