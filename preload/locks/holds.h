/* Who held a contended lock when, for a waiter to read as its wait ends. Takes no lock.
 *
 * The integral of blame.h cannot tell one wait from another. So holders also log their holds, in ring buffers that
 * locks share by hash: the long holds, which name the cause of a slow wait, or all holds when waits are filtered. Time
 * whose entries have been overwritten is attributed to nobody. */
#pragma once

#include "preload/sys/ledger.h"

struct hold {
    uint64_t since_ns, until_ns;
    uint32_t stack;
    uint16_t thread; /* index plus one */
    uint8_t state;   /* a kind of wait; WAIT_NONE is a whole hold, which includes its holder's waits */
};

INLINE bool holds_wants(int64_t blame_ns) {
    enum { LEAST_BLAME_NS = 100000 };
    return blame_ns >= LEAST_BLAME_NS || (blame_ns > 0 && ledger_filters_waits(ledger.header));
}

void holds_log(const struct ledger_lock *lock, struct hold hold);

enum { HOLDS_MAX_SHARES = 32 };

struct holds_shares {
    unsigned count;
    struct holds_share {
        uint32_t stack;
        uint16_t thread;
        uint8_t state;
        int64_t time_ns;
    } shares[HOLDS_MAX_SHARES];
};

/* Divides a stretch of waiting among the holders of that time. `acquired` says that it ended with the lock. */
void holds_divide(const struct ledger_lock *lock, uint64_t since_ns, uint64_t until_ns, bool acquired,
                  struct holds_shares *shares);

/* The stack that has most, over all threads, with the thread that has most of that. */
struct holds_share holds_main_share(const struct holds_shares *shares);
