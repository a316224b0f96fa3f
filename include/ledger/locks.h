/* The ledger's locks, and the groups in which they are reported. */
#pragma once

#include "include/ledger/threads.h"

enum { LEDGER_MAX_LOCK_GROUPS = 8192 };

struct ledger_lock_group {
    struct ledger_record head;
    uint32_t index;
    uint32_t kind;   /* enum wait_kind */
    uint32_t origin; /* enum lock_origin */
    uint32_t place;  /* a frame for a global, else a stack */
    uint32_t wait_histogram, hold_histogram;
    uint64_t instances;
    uint64_t acquired; /* by locks that have no record any more */
};

enum { LOCK_RELEASED = LEDGER_MAX_THREADS + 1 };

/* One live lock; see preload/locks/blame.h for the integral. */
struct ledger_lock {
    struct ledger_record head;
    uint64_t address; /* 0 while the record is spare */
    uint64_t acquired;
    const uint32_t *guard; /* it is the same lock while this word keeps its value */
    uint64_t timed_from;   /* until `acquired` gets there, a hold need not be timed */
    uint32_t guard_value;
    uint32_t ref;
    uint32_t group;   /* ref; 0 for a global that has not earned a group yet */
    uint32_t kind;    /* enum wait_kind */
    uint16_t brevity; /* grows with each brief hold */
    uint8_t watched;  /* it has been contended */
    uint8_t process_shared;
    uint8_t handed_over; /* a thread has unlocked it for another */

    _Alignas(LEDGER_CELL_BYTES) uint64_t queue; /* waiters, and the integral of waiters over time */
    uint64_t charged;                           /* the integral up to which blame is given */
    uint64_t reader_share;                      /* the integral of waiters divided by readers */
    uint64_t charged_ns; /* when a holder last took all that there was, or the first waiter came */
    uint32_t readers;
    uint32_t share_busy;
    uint32_t holder;           /* as last seen: a thread's index plus one, LOCK_RELEASED, or 0 */
    uint32_t serial, taken_at; /* with the lock-order event: which lock it is, or 0; the stack that took it last */
};

/* The locks that a thread held, and last the one that it then asked for. */
struct ledger_nest {
    struct ledger_record head;
    uint32_t count; /* stored last */
    struct ledger_nested {
        uint32_t serial, group, stack, shared;
    } locks[];
};

enum { LEDGER_WAITER_BITS = 16 };

static inline uint64_t ledger_queue_waiters(uint64_t queue) {
    return queue & ((1U << LEDGER_WAITER_BITS) - 1);
}

/* The time that all waiters of a lock have waited up to now, modulo 2^48 ns, in the top bits. */
static inline uint64_t ledger_queue_integral(uint64_t queue, uint64_t now_ns) {
    uint64_t waiters = ledger_queue_waiters(queue);
    return queue - waiters + (waiters * now_ns << LEDGER_WAITER_BITS);
}

/* The nanoseconds between two integrals. Clocks read on two CPUs can make it slightly negative. */
static inline int64_t ledger_integral_between(uint64_t earlier, uint64_t later) {
    return (int64_t)(later - earlier) >> LEDGER_WAITER_BITS;
}
