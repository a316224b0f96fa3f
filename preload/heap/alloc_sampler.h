/* Chooses the allocations to record when LIBPROF_SAMPLE_BYTES is set.
 *
 * Each thread lays its allocations end to end, one of n bytes taking n + 1, and marks points on that line as a Poisson
 * process with the given mean gap. An allocation with a point in it is recorded. That has the probability
 * p = 1 - exp(-(n + 1) / mean) whatever came before, so counting it 1 / p times is unbiased. */
#pragma once

#include "preload/state/thread.h"
#include "preload/sys/filter.h"

struct weight {
    int64_t bytes;
    uint32_t live_count; /* the same at the block's free */
    double count;
};

/* Whether to pass this allocation by. With every allocation recorded, `until_sample` stays 0. */
INLINE bool alloc_sampler_skips(size_t size) {
    if (size >= local.until_sample)
        return false;
    local.until_sample -= size + 1;
    return true;
}

/* Whether this block's free is sure to be of no interest. */
INLINE bool alloc_sampler_ignores(const void *block) {
    return process.sparse && !PEEK(*filter_count_of(block));
}

/* Draws the distance to the calling thread's next point. */
void alloc_sampler_draw(struct thread *thread);

struct weight alloc_sampler_weigh(uintptr_t address, size_t size);

/* Rounds up or down at random, without bias. */
uint64_t alloc_sampler_round(double value, uint64_t random);
