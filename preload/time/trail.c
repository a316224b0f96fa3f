#include "preload/time/trail.h"

enum { GROUP_THREADS = 128 };

/* In groups, since a slot for every thread would take much of a small limit on address space. */
static WIPED_LARGE struct trail **groups[LEDGER_MAX_THREADS / GROUP_THREADS + 1];

const struct trail *trail_of(uint32_t thread) {
    struct trail **group = LOAD(groups[thread / GROUP_THREADS]);
    return group ? LOAD(group[thread % GROUP_THREADS]) : NULL;
}

static OUT_OF_LINE struct trail *add_trail(uint32_t thread) {
    struct trail ***group = &groups[thread / GROUP_THREADS];
    struct trail **no_group = NULL, *none = NULL;
    if (!PEEK(*group))
        SWAP_IF(*group, no_group, arena_allocate(GROUP_THREADS * sizeof(void *)));
    if (PEEK(*group))
        SWAP_IF(PEEK(*group)[thread % GROUP_THREADS], none, arena_allocate(sizeof(struct trail)));
    return (struct trail *)trail_of(thread);
}

struct trail *trail_own(const struct thread *thread) {
    return (struct trail *)trail_of(thread->tallies.thread) ?: add_trail(thread->tallies.thread);
}

void trail_add_sample(const struct thread *thread, struct trail_sample sample) {
    struct trail *trail = trail_own(thread);
    if (!trail)
        return;
    trail->samples[trail->sample_count % TRAIL_SAMPLES] = sample;
    STORE(trail->sample_count, trail->sample_count + 1);
}
