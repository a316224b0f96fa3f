/* What the wrappers of mutexes, rwlocks and spin locks share. */
#pragma once

#include "preload/hooks/wait.h"
#include "preload/record/blame.h"

#include <time.h>

struct lock_family {
    enum wait_kind kind;
    bool shared; /* taken for reading */
    int busy;    /* what `attempt` returns when it would have to wait */
    int (*attempt)(void *lock);
    /* These may be NULL. */
    bool (*is_acquired)(int result); /* else only by 0 */
    bool (*is_reentered)(const void *lock);
    bool (*is_process_shared)(const void *lock);
    int (*owner_of)(const void *lock);
    bool (*looks_busy)(const void *lock);
};

/* A real function that takes the lock and up to two more arguments. */
struct lock_call {
    const struct real *real;
    void *lock;
    long second, third;
};

/* Tries first, and times the real call only if that finds the lock busy. */
int lock_acquire(const struct caller *caller, const struct lock_family *family, const struct lock_call *call);

/* The same, unless the real call would refuse its time or its clock even when the lock is free. */
int lock_acquire_until(const struct caller *caller, const struct lock_family *family, const struct lock_call *call,
                       clockid_t clock, const struct timespec *until);

/* For a real call that does not wait. */
int lock_try(const struct caller *caller, const struct lock_family *family, const struct lock_call *call);

int lock_release(const struct caller *caller, const struct real *real, void *lock);

/* A wait on a condition gives up its mutex and takes it again. The first returns whether the second is due. */
bool lock_note_released(const struct caller *caller, const void *lock);
void lock_note_regained(const struct caller *caller, const void *lock);

int lock_initialise(const struct caller *caller, enum wait_kind kind, const struct lock_call *call);
int lock_destroy(const struct real *real, void *lock);

/* These define wrappers. `a` is the lock. */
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
#define UNLOCKS(name) LOCK_WRAPPER(name, lock_release(CALLER(#name), &real_##name, (void *)a))
#define INITIALISES(name, kind) LOCK_WRAPPER(name, lock_initialise(CALLER(#name), kind, LOCK_CALL(name)))
#define DESTROYS(name) LOCK_WRAPPER(name, lock_destroy(&real_##name, (void *)a))
