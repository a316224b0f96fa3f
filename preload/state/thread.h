/* What the library keeps for each thread. Only that thread writes it, and only while its gate is THREAD_BUSY. */
#pragma once

#include "preload/python/frames.h"
#include "preload/state/causes_state.h"
#include "preload/state/counters_state.h"
#include "preload/state/histogram.h"
#include "preload/state/sleeps_state.h"
#include "preload/state/slices_state.h"
#include "preload/state/state.h"
#include "preload/state/tally.h"
#include "preload/unwind/unwinder.h"

#include <pthread.h>
#include <sys/queue.h>

enum { THREAD_LOCK_HINTS = 128, THREAD_FOREIGN_HINTS = 64, THREAD_PAGE_BYTES = 4096 };

/* The part of the current wait that the ledger does not need. */
struct waiting {
    struct ledger_lock *lock; /* in whose queue it stands */
    struct channels_row *channel;
    uintptr_t sp;
    int32_t descriptor;    /* plus one */
    uint32_t signals_seen; /* see waits/wakers.h */
    bool counted;          /* a nested wait split it, and a part has been recorded */
    bool process_shared;
};

/* A thread that does little writes only the first page. */
struct thread {
    int tid;
    struct ledger_thread *entry;

    int64_t balance_bytes, batch_bytes; /* see heap/peak.h */
    int64_t until_look_bytes;           /* see heap/heap.h */
    const void *last_block;
    struct ledger_histogram *sizes;
    struct tallies tallies;

    size_t after_sample; /* `until_sample` just after `last_block` was sampled */
    uint64_t random;
    struct foreign_hint {
        uint32_t ref;
        struct ledger_site *frees;
    } foreign_hints[THREAD_FOREIGN_HINTS];

    struct waiting waiting;
    struct waits_row *last_wait_row;
    struct trail *trail;
    uint64_t recent_buckets;    /* see waits/prefetch.h */
    uint64_t unrecorded_cpu_ns; /* since the last recorded wait */
    struct sleeps sleeps;
    uint32_t spare_lock;    /* ref */
    struct range *unshared; /* see locks/orders.h */
    struct ledger_lock *lock_hints[THREAD_LOCK_HINTS];

    struct causes causes;
    struct channels channels;
    struct slices slices;
    struct cpu_sampler *cpu;
    struct python_frames *python;
    struct counters counters;
    uint32_t entry_ref;
    struct refusal {
        struct failures_row *row; /* NULL unless the thread's last request for a mapping failed */
        uintptr_t return_address, sp;
        bool is_tentative;
    } refusal;

    /* Under the slow-path lock. */
    pthread_t handle;
    const void *routine;
    bool is_seen_from_birth;
    struct thread *next;                   /* among all that were ever made; may be followed without the lock */
    LIST_ENTRY(thread) ended, ended_alike; /* among those that wait to be used again: all, and those of its routine */

    struct unwinder unwinder;
};

_Static_assert(offsetof(struct thread, unwinder.buckets) <= THREAD_PAGE_BYTES,
               "the first page holds all but the large tables");

/* The stack of a wrapped call with the thread's Python frames; NULL if the native one is all there is. */
INLINE struct noted_stack *thread_python_stack(struct thread *thread, const struct caller *caller,
                                               struct recalled *found) {
    return interpreter_is_found() ? frames_merge(&thread->python, caller, found, &thread->unwinder.walker) : NULL;
}

/* The stack of a wrapped call. */
uint32_t thread_stack(struct thread *thread, const struct caller *caller);

INLINE uint64_t thread_random(struct thread *thread) {
    uint64_t bits = thread->random += HASH_MULTIPLIER; /* SplitMix64 */
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ULL;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebULL;
    return bits ^ bits >> 31;
}
