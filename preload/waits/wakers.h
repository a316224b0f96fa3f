/* Matches a wait on a condition, semaphore, futex or barrier with the call that ended it. Takes no lock.
 *
 * Addresses hash to slots. A slot counts its waiters, so a signal that nobody waits for takes no stack, and keeps its
 * last few signals. A waiter that wakes claims the oldest signal for its address that came after it began. */
#pragma once

#include "preload/state/thread.h"

struct waker {
    uint32_t thread; /* index plus one; 0 if not known */
    uint32_t stack;
    uint64_t time_ns;
};

/* Returns the signals seen so far, for wakers_leave. */
uint32_t wakers_enter(uintptr_t address);
struct waker wakers_leave(uintptr_t address, uint32_t seen, bool woken);

bool wakers_are_awaited(uintptr_t address);

/* Call it before the real signal. `all` is for one that may wake several. */
void wakers_signal(uintptr_t address, struct waker waker, bool all);
