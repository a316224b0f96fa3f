/* The lock-order event: which locks are asked for while which are held. The caller holds the thread's gate.
 * Each distinct nest is recorded once, with its stacks, and the analyzer looks for cycles. */
#pragma once

#include "preload/locks/locks.h"

INLINE bool orders_are_recorded(void) {
    return UNLIKELY(PEEK(process.events) & EVENT_LOCK_ORDER);
}

/* The thread is about to wait for the lock if it is busy, with no time limit. */
void orders_note_request(struct thread *thread, struct lock_id id, uint32_t stack, bool shared);
