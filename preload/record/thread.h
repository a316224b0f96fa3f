/* What the library keeps for each thread. Only that thread writes it, and only while its gate is THREAD_BUSY. */
#pragma once

#include "preload/record/counters_state.h"
#include "preload/record/descriptors.h"
#include "preload/record/histogram.h"
#include "preload/record/state.h"
#include "preload/record/tally.h"
#include "preload/unwind/unwinder.h"

#include <pthread.h>

enum { THREAD_LOCK_HINTS = 256, THREAD_FOREIGN_HINTS = 64 };

/* The kernel's figures when the thread last came back from a sleep. */
struct usage {
    uint64_t time_ns, cpu_ns;
    long switches;
};

/* The part of the current wait that the ledger does not need. */
struct waiting {
    struct ledger_lock *lock; /* in whose queue it stands */
    uintptr_t sp;
    uint32_t signals_seen; /* see wakers.h */
    int fd;                /* if `has_fd` */
    bool has_fd;           /* the call waits for nothing but that descriptor */
    bool counted;          /* a nested wait split it, and a part has been recorded */
    bool process_shared;
};

struct thread {
    uint32_t epoch;
    int tid;
    struct ledger_thread *entry;

    int64_t balance_bytes, batch_bytes; /* see peak.h */
    const void *last_block;
    struct ledger_histogram *sizes;
    struct tallies tallies;
    struct unwinder unwinder;

    size_t after_sample; /* `until_sample` just after `last_block` was sampled */
    uint64_t random;
    struct foreign_hint {
        uint32_t ref;
        struct ledger_site *frees;
    } foreign_hints[THREAD_FOREIGN_HINTS];

    struct waiting waiting;
    struct usage usage;
    uint64_t unrecorded_cpu_ns; /* since the last recorded wait */
    uint32_t spare_lock;        /* ref */
    struct ledger_lock *lock_hints[THREAD_LOCK_HINTS];

    struct cpu_sampler *cpu;
    struct counters counters;
    uint32_t entry_ref;
    struct descriptors descriptors;

    /* Under the cold lock. */
    pthread_t handle;
    const void *routine;
    struct thread *next;       /* among all that were ever made; may be followed without the lock */
    struct thread *next_ended; /* among those that wait to be used again */
};

/* The stack of a wrapped call. */
uint32_t thread_stack(struct thread *thread, const struct caller *caller);

INLINE uint64_t thread_random(struct thread *thread) {
    uint64_t bits = thread->random += HASH_MULTIPLIER; /* SplitMix64 */
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
    return bits ^ bits >> 31;
}
