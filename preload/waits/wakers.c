#include "preload/waits/wakers.h"

enum { SLOT_BITS = 8, SIGNALS_KEPT = 7 };
enum claim { CLAIM_TAKEN, CLAIM_ONE, CLAIM_ALL };

struct signal {
    uintptr_t address;
    struct waker waker;
    uint32_t number; /* stored last; 0 while it is being written */
    uint32_t claim;
};

static WIPED_LARGE struct slot {
    _Alignas(64) uint32_t waiters;
    uint32_t count;
    uint32_t newest_seen;
    struct signal signals[SIGNALS_KEPT];
} slots[1 << SLOT_BITS];

static struct slot *slot_of(uintptr_t address) {
    return &slots[address * HASH_MULTIPLIER >> (64 - SLOT_BITS)];
}

uint32_t wakers_enter(uintptr_t address) {
    struct slot *slot = slot_of(address);
    uint32_t seen = LOAD(slot->count);
    STORE(slot->newest_seen, seen);
    ADD(slot->waiters, 1);
    return seen;
}

struct waker wakers_leave(uintptr_t address, uint32_t seen, bool woken) {
    struct slot *slot = slot_of(address);
    struct waker latest = {0};
    uint32_t count = LOAD(slot->count);
    ADD(slot->waiters, -1);
    for (uint32_t left = woken ? MIN(count - seen, SIGNALS_KEPT) : 0; left > 0; left--) {
        uint32_t number = count - left + 1;
        struct signal *signal = &slot->signals[number % SIGNALS_KEPT];
        if (LOAD(signal->number) != number || PEEK(signal->address) != address)
            continue;
        struct waker waker = {PEEK(signal->waker.thread), PEEK(signal->waker.stack), PEEK(signal->waker.time_ns)};
        uint32_t claim = CLAIM_ONE;
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (PEEK(signal->number) != number)
            continue;
        if (SWAP_IF(signal->claim, claim, CLAIM_TAKEN) || claim == CLAIM_ALL)
            return waker;
        latest = waker;
    }
    return latest;
}

bool wakers_are_awaited(uintptr_t address) {
    return LOAD(slot_of(address)->waiters);
}

void wakers_signal(uintptr_t address, struct waker waker, bool all) {
    struct slot *slot = slot_of(address);
    /* A producer may signal many times before a waiter runs, and the first of them is the one that woke it. */
    uint32_t unclaimed = 0;
    for (uint32_t i = 0; !all && i < SIGNALS_KEPT; i++)
        unclaimed += PEEK(slot->signals[i].address) == address && PEEK(slot->signals[i].claim) == CLAIM_ONE &&
                     (int32_t)(PEEK(slot->signals[i].number) - PEEK(slot->newest_seen)) > 0;
    if (!all && unclaimed >= PEEK(slot->waiters))
        return;
    uint32_t count = ADD(slot->count, 1);
    struct signal *signal = &slot->signals[count % SIGNALS_KEPT];
    __atomic_store_n(&signal->number, 0, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
    signal->address = address;
    signal->waker = waker;
    signal->claim = all ? CLAIM_ALL : CLAIM_ONE;
    STORE(signal->number, count);
}
