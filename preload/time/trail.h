/* A ring buffer of each thread's last few waits and CPU samples, which the threads that waited for it read
 * (waits/causes.h). Takes no lock: if an entry is overwritten while it is read, one share of one wait is wrong. */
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

/* From the signal handler that takes CPU samples. */
void trail_add_sample(const struct thread *thread, struct trail_sample sample);
