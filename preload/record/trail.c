#include "preload/record/trail.h"

enum { WAIT_PER_GAP = 32 };

static WIPED struct trail *trails[LEDGER_MAX_THREADS];

const struct trail *trail_of(uint32_t thread) {
    return LOAD(trails[thread]);
}

INLINE struct trail *own_trail(const struct thread *thread) {
    struct trail **slot = &trails[thread->tallies.thread];
    struct trail *none = NULL;
    if (UNLIKELY(!PEEK(*slot)))
        SWAP_IF(*slot, none, arena_allocate(sizeof(struct trail)));
    return PEEK(*slot);
}

/* A thread that does little but wait at one stack takes one entry. */
void trail_add_wait(const struct thread *thread, struct trail_wait wait) {
    struct trail *trail = own_trail(thread);
    if (!trail)
        return;
    struct trail_wait *last = &trail->waits[trail->wait_count % TRAIL_WAITS];
    if (last->stack == wait.stack && last->holding == wait.holding &&
        wait.since_ns - last->until_ns < (wait.until_ns - wait.since_ns) / WAIT_PER_GAP) {
        STORE(last->until_ns, wait.until_ns);
        return;
    }
    trail->waits[(trail->wait_count + 1) % TRAIL_WAITS] = wait;
    STORE(trail->wait_count, trail->wait_count + 1);
}

void trail_add_sample(const struct thread *thread, struct trail_sample sample) {
    struct trail *trail = own_trail(thread);
    if (!trail)
        return;
    trail->samples[trail->sample_count % TRAIL_SAMPLES] = sample;
    STORE(trail->sample_count, trail->sample_count + 1);
}
