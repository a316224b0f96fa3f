/* The lock-order event: which locks are asked for while which are held. The caller holds the thread's gate.
 * Each distinct nest is recorded once, with its stacks, and the analyzer looks for cycles. */
#pragma once

#include "preload/locks/locks.h"

INLINE bool orders_are_recorded(void) {
    return UNLIKELY(PEEK(process.events) & EVENT_LOCK_ORDER);
}

/* A lock in a block that no other thread can have yet keeps nobody waiting. So a thread lists its newest blocks, until
 * it does something by which it may hand them on: it unlocks, signals, starts a thread, or makes a call that may block,
 * such as a write. The second function needs no gate. */
void orders_note_allocation(struct thread *thread, const void *block, size_t size);

INLINE void orders_note_sharing(void) {
    local.unshared_count = 0;
}

/* A static initialiser begins a lock with no call, as on a stack or in a pool. It shows by clearing `spare`, a word of
 * the lock that glibc does not use, and that this sets. Call it before the lock is looked up. */
void orders_note_use(struct thread *thread, const struct caller *caller, uintptr_t address, enum wait_kind kind,
                     uintptr_t *spare);

/* The thread is about to wait for the lock if it is busy, with no time limit. */
void orders_note_request(struct thread *thread, struct lock_id id, uint32_t stack, bool shared);
