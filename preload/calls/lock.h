/* What is done around the calls of mutexes, rwlocks and spin locks. */
#pragma once

#include "preload/calls/wait.h"
#include "preload/locks/blame.h"
#include "preload/locks/lock_groups.h"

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
    bool (*looks_busy)(const void *lock);          /* needed with `attempt` */
    uintptr_t *(*spare_word_of)(const void *lock); /* see orders_note_use; it may return NULL */
    bool has_no_result;                            /* its calls return nothing, and never fail */
};

/* A real function that takes the lock and up to two more arguments. */
struct lock_call {
    const struct real *real;
    void *lock;
    long second, third;
};

enum acquisition_way {
    ACQUIRED,
    ACQUIRED_UNTIMED, /* it has a record that needs no timing; the caller need not hold the gate */
    ACQUIRED_AGAIN,   /* a recursive mutex that the thread holds */
    REGAINED,         /* after a wait on a condition: one more hold, but not one more acquisition */
};

/* Every acquisition of every kind of lock is recorded here. `now_ns` is the end of the wait for it, or 0. */
INLINE void lock_record(struct thread *thread, struct lock_id id, uintptr_t address, bool shared,
                        enum acquisition_way way, uint64_t now_ns) {
    if (way == REGAINED) {
        if (id.lock && id.lock->timed_from)
            id.lock->timed_from--;
    } else if (id.lock && !shared) {
        id.lock->acquired++;
    } else if (id.lock) {
        ADD(id.lock->acquired, 1);
    } else if (id.group) {
        ADD(lock_groups_at(id.group)->acquired, 1);
    }
    if (way == ACQUIRED_UNTIMED)
        blame_push(local.entry, address, id.lock->ref);
    else if (way != ACQUIRED_AGAIN)
        blame_acquire(thread, id, address, shared, now_ns);
}

/* The thread has taken the lock, after a wait that ended at `now_ns`, or with no wait if that is 0. */
void lock_note_acquired(const struct caller *caller, const struct lock_family *family, const void *lock,
                        uint64_t now_ns);

/* Leaves `wait` as it is if locks are not being recorded. */
void lock_begin_wait(struct wait *wait, const struct caller *caller, const struct lock_family *family,
                     const void *lock);

/* For a lock that is busy. */
int lock_wait(const struct caller *caller, const struct lock_family *family, const struct lock_call *call);

/* Tries first, and times the real call only if that finds the lock busy. */
int lock_acquire(const struct caller *caller, const struct lock_family *family, const struct lock_call *call);

/* The same, unless the real call would refuse its time or its clock even when the lock is free. */
int lock_acquire_until(const struct caller *caller, const struct lock_family *family, const struct lock_call *call,
                       clockid_t clock, const struct timespec *until);

/* For a real call that does not wait. */
int lock_try(const struct caller *caller, const struct lock_family *family, const struct lock_call *call);

/* `owner_of` may be NULL. */
int lock_release(const struct caller *caller, const struct real *real, void *lock, int (*owner_of)(const void *));

/* A wait on a condition gives up its mutex and takes it again. The first returns whether the second is due. */
bool lock_note_released(const struct caller *caller, const void *lock);
void lock_note_regained(const struct caller *caller, const void *lock);

int lock_initialise(const struct caller *caller, enum wait_kind kind, const struct lock_call *call);
int lock_destroy(const struct real *real, void *lock);
