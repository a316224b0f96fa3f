/* The ledger's threads, with the wait that each is in and the locks that it holds. */
#pragma once

#include "include/ledger/record.h"

enum { LEDGER_MAX_THREADS = 65535, LEDGER_MAX_HELD = 32 };

struct ledger_wait {
    uint32_t kind; /* WAIT_NONE between waits; stored last */
    uint32_t stack;
    uint32_t lock_group; /* ref */
    int32_t owner_tid;
    uint64_t address, since_ns;
    uint32_t channel;    /* see preload/waits/channels.h; or 0 */
    uint8_t timed;       /* it has a timeout that the call's name does not show */
    uint8_t on_cpu;      /* the kernel was asked, and the thread was running */
    uint8_t interrupted; /* it had been asleep, and runs only to write the profile */
};

struct ledger_held {
    uint64_t address;
    uint32_t lock; /* ref, or 0 when the lock is not tracked */
    uint16_t shared;
    uint16_t weight; /* how many holds this one stands for; 0 when it is not being timed */
    uint64_t since_ns;
    uint64_t share_taken; /* a reader's: the lock's reader_share up to which it has taken its blame */
    uint64_t before_wait; /* the integral, or a reader's share, at which the holder entered its current wait */
};

struct ledger_times {
    int64_t lifetime_ns, cpu_ns, runqueue_ns;
};

/* Written by its thread, but for the name. */
struct ledger_thread {
    struct ledger_record head;
    int32_t tid;
    uint32_t count;
    char name[16];
    uint64_t first_ns, start_ns, end_ns; /* end_ns is 0 while it runs */
    int64_t cpu_ns, runqueue_ns;         /* as last read from the kernel, or -1 */
    struct ledger_times base;            /* to add: earlier threads of this entry, less what came before it was seen */
    uint32_t cpus;                       /* that it may run on; read only once it has waited for one, and else 0 */
    uint32_t routine;                    /* the frame that it started in, or 0 */
    uint32_t histograms[HISTOGRAM_KINDS];
    struct ledger_wait wait;
    uint32_t python_stack; /* with the wall event: where it dropped the GIL, until it takes it again */
    uint32_t held_count;
    struct ledger_held held[LEDGER_MAX_HELD];
    uint64_t woke_ns;         /* the end of a wait that has no row yet, or 0; the analyzer writes an inherited wait's */
    uint32_t is_inherited;    /* it was there before the attach, and has made no wrapped call since */
    uint32_t previous;        /* ref of the entry before, for a reader that follows a running process */
    uint32_t dropped_slices;  /* recent ones that gave way to later ones, or found no room */
    uint32_t unrecorded_kind; /* of a long wait, from its end until its row has it; else WAIT_NONE */
    uint64_t jumped_ns;       /* its last longjmp, which may have left any scope that was open */
};

static inline bool ledger_wait_is_lock(uint32_t kind) {
    return kind >= WAIT_MUTEX && kind <= WAIT_SPIN;
}

static inline bool ledger_wait_is_rest(uint32_t kind) {
    return kind >= WAIT_CONDITION && kind <= WAIT_SLEEP;
}

static inline bool ledger_wait_has_waker(uint32_t kind) {
    return kind >= WAIT_CONDITION && kind <= WAIT_BARRIER;
}

/* The thread's unfinished wait; its kind is WAIT_NONE if there is none. */
static inline struct ledger_wait ledger_current_wait(const struct ledger_thread *thread) {
    struct ledger_wait wait = thread->wait;
    if (wait.kind >= WAIT_HAND_OFF || (thread->is_inherited && thread->woke_ns))
        wait.kind = WAIT_NONE;
    return wait;
}
