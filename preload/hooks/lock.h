/* These define the wrappers of locks. `a` is the lock. */
#pragma once

#include "preload/calls/lock.h"
#include "preload/hooks/wrapper.h"

#define LOCK_CALL(name) (&(struct lock_call){&real_##name, (void *)a, b, c})
#define LOCK_WRAPPER(name, body)                                                                                       \
    REAL_DECLARE(name);                                                                                                \
    EXPORT int wrap_##name(long a, long b, long c) __asm__(#name);                                                     \
    int wrap_##name(long a, __attribute__((unused)) long b, __attribute__((unused)) long c) {                          \
        return body;                                                                                                   \
    }
#define LOCKS(name, family) LOCK_WRAPPER(name, lock_acquire(CALLER(#name), &(family), LOCK_CALL(name)))
#define LOCKS_TIMED(name, family)                                                                                      \
    LOCK_WRAPPER(name, lock_acquire_until(CALLER(#name), &(family), LOCK_CALL(name), CLOCK_REALTIME, (void *)b))
#define LOCKS_ON_CLOCK(name, family)                                                                                   \
    LOCK_WRAPPER(name, lock_acquire_until(CALLER(#name), &(family), LOCK_CALL(name), (clockid_t)b, (void *)c))         \
    THREADS_SINCE(name, 30)
#define TRIES(name, family) LOCK_WRAPPER(name, lock_try(CALLER(#name), &(family), LOCK_CALL(name)))
#define UNLOCKS(name) LOCK_WRAPPER(name, lock_release(CALLER(#name), &real_##name, (void *)a, NULL))
#define INITIALISES(name, kind) LOCK_WRAPPER(name, lock_initialise(CALLER(#name), kind, LOCK_CALL(name)))
#define DESTROYS(name) LOCK_WRAPPER(name, lock_destroy(&real_##name, (void *)a))
