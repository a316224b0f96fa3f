/* What the thread that ended a wait (the waker) was doing meanwhile. The caller holds the thread's gate.
 *
 * The waker is seldom the root cause: it may have been waiting too. So as a wait ends, the waiter "looks back": it
 * reads the waker's latest waits (time/trail.h), and divides its own wait among those and the time that the waker ran.
 * That is one link of a chain, and the analyzer joins the links. Brief waits are sampled: one in each CAUSES_EVERY_NS
 * of waiting is examined, and stands for the others. */
#pragma once

#include "preload/waits/wakers.h"

enum { CAUSES_EVERY_NS = 500000, CAUSES_RETRY_NS = 200000 };

INLINE bool causes_is_retry(const struct thread *thread, uint64_t since_ns) {
    const struct causes *causes = &thread->causes;
    return causes->timeouts.stack == thread->entry->wait.stack &&
           since_ns - causes->timeouts.until_ns < CAUSES_RETRY_NS;
}

void causes_look_back_slowly(struct thread *thread, const struct waker *waker, uint32_t kind, uint64_t since_ns,
                             uint64_t until_ns);

/* For the thread's wait on a condition, semaphore, futex or barrier, which has just been woken. */
INLINE void causes_look_back(struct thread *thread, const struct waker *waker, uint32_t kind, uint64_t since_ns,
                             uint64_t until_ns) {
    thread->causes.unexamined_ns += until_ns - since_ns;
    if (UNLIKELY(thread->causes.unexamined_ns >= CAUSES_EVERY_NS || causes_is_retry(thread, since_ns)))
        causes_look_back_slowly(thread, waker, kind, since_ns, until_ns);
}

/* Waits that time out and begin again at once are one wait, which the last of them looks back on. */
void causes_note_timeout(struct thread *thread, uint64_t since_ns, uint64_t until_ns);

/* For a lock, whose blame says the rest. `holder` is an index plus one. */
void causes_add_cpu_samples(struct thread *thread, uint32_t group, uint32_t holder, uint64_t since_ns,
                            uint64_t until_ns);

/* The thread signals the object that is `taken`. */
void causes_note_release(struct thread *thread, uint32_t stack);
