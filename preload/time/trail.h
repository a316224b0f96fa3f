/* Each thread's last few waits and CPU samples, for the threads that it held up to look back on. Takes no lock: a
 * reader that is overtaken gets one wrong share of one wait. */
#pragma once

#include "preload/state/thread.h"

enum { TRAIL_WAITS = 32, TRAIL_SAMPLES = 16 };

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

void trail_add_wait(const struct thread *thread, struct trail_wait wait);

/* From the sampler's signal handler. */
void trail_add_sample(const struct thread *thread, struct trail_sample sample);
