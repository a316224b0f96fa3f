/* The few words that every wrapper reads: this thread's, and this process image's. */
#pragma once

#include "include/ledger.h"
#include "preload/sys/arena.h"

/* What a wrapper records. Each has a word that a thread's `gate` equals when the fast path may be taken. */
enum gate { GATE_HEAP, GATE_MMAP, GATE_LOCKS, GATE_BLOCKING, GATE_PLAIN_MUTEXES, GATE_COUNTERS, GATE_ALWAYS, GATES };

enum { EVENT_COUNTERS = 1 << 30 }; /* not a setting: it is on whenever recording is */

enum { THREAD_NEW = 1, THREAD_BUSY, FIRST_EPOCH };

enum { THREAD_DIVERTED = 1 << 30 }; /* added to a thread's epoch, it keeps that thread off every fast path */

/* Written by its thread and that thread's signal handlers. */
struct local {
    uint32_t gate; /* THREAD_NEW, THREAD_BUSY while it records, else the epoch that it has caught up with */
    uint32_t
        epoch; /* THREAD_NEW, or that epoch. Never 0, which is a closed gate: so not in `thread`, which a fork wipes */
    uint32_t image; /* the process image to which `thread` belongs */
    struct thread *thread;
    struct ledger_thread *entry; /* the thread's, one load nearer */
    size_t until_sample;         /* see heap/alloc_sampler.h */
    bool in_allocator;
    bool in_pool;      /* in a function that --allocator names */
    bool is_cut_short; /* by a signal of ours, so the wrapper of the wait makes the call again */
    uint8_t errno_before_cut;
    uint8_t unshared_count; /* see locks/orders.h */
    uint16_t excuse_depth;  /* see leaks/excuses.h */
    struct range stack;     /* kept here, since a forked child needs it again */
};

/* Written under the slow-path lock. All zeros until the image has started, and so again in a forked child. */
struct process {
    uint32_t gates[GATES]; /* the epoch, or 0 */
    uint32_t epoch;        /* changes when threads must drop what they remember of code */
    uint32_t image;
    uint32_t events; /* those being recorded now */
    int pid;
    struct thread *threads; /* the newest of all that were ever made; may be read without the lock */
    uint32_t granule_shift; /* of the heap's shadow */
    bool sparse;            /* few blocks or none have a record; see heap/alloc_sampler.h */
    bool foreign_allocator; /* not glibc's, so it has ways to free a block that no wrapper sees */
    bool has_journal;       /* see memory/journal.h */
    bool started, recording, paused, was_paused;
    uint32_t scanning;       /* for leaks, so no allocation may begin; a futex, and not under the lock */
    uint64_t next_change_ns; /* when the window opens or closes; 0 if it never will */
};

extern HIDDEN THREAD_LOCAL struct local local;
extern HIDDEN struct process process;
