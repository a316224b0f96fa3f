/* A ring buffer of each thread's last few waits and CPU samples, which the threads that waited for it read
 * (waits/causes.h). Takes no lock: if an entry is overwritten while it is read, one share of one wait is wrong. */
#pragma once

#include "preload/state/thread.h"

enum { TRAIL_WAITS = 32, TRAIL_SAMPLES = 16, TRAIL_WAIT_PER_GAP = 32 };

struct trail {
    uint32_t wait_count, sample_count;
    struct trail_wait {
        uint64_t since_ns, until_ns;
        uint32_t stack;
        uint8_t kind;
        bool holding; /* a lock */
    } waits[TRAIL_WAITS];
    struct trail_sample {
        uint64_t time_ns;
        uint32_t stack;
    } samples[TRAIL_SAMPLES];
};

/* By a thread's index. NULL if it has had neither. */
const struct trail *trail_of(uint32_t thread);

/* Makes it if need be. NULL if there is no memory. */
struct trail *trail_own(const struct thread *thread);

/* A thread that does little but wait at one stack takes one entry. */
INLINE void trail_add_wait(struct thread *thread, struct trail_wait wait) {
    struct trail *trail = thread->trail ?: (thread->trail = trail_own(thread));
    if (!trail)
        return;
    struct trail_wait *last = &trail->waits[trail->wait_count % TRAIL_WAITS];
    if (last->stack == wait.stack && last->holding == wait.holding &&
        wait.since_ns - last->until_ns < (wait.until_ns - wait.since_ns) / TRAIL_WAIT_PER_GAP) {
        STORE(last->until_ns, wait.until_ns);
        return;
    }
    trail->waits[(trail->wait_count + 1) % TRAIL_WAITS] = wait;
    STORE(trail->wait_count, trail->wait_count + 1);
}

/* From the signal handler that takes CPU samples. */
void trail_add_sample(const struct thread *thread, struct trail_sample sample);
