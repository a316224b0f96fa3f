/* Conditions, semaphores and barriers. `a` is the object. */
#include "preload/hooks/lock.h"

#include <errno.h>
#include <threads.h>

struct lent_mutex {
    const struct caller *caller;
    const void *mutex; /* NULL if the thread was not known to hold it */
};

static void regain(const struct lent_mutex *lent) {
    if (lent->mutex)
        lock_note_regained(lent->caller, lent->mutex);
}

/* The time is neither hold time nor lock wait. A cancelled wait has its mutex again too. */
static int wait_on_condition(const struct caller *caller, const struct real *real, int timed_out,
                             const long arguments[4]) {
    const void *mutex = (const void *)arguments[1];
    __attribute__((cleanup(regain), unused))
    const struct lent_mutex lent = {caller, lock_note_released(caller, mutex) ? mutex : NULL};
    WAIT_DECLARE();
    wait_begin(&wait, caller, WAIT_CONDITION, (const void *)arguments[0]);
    int result =
        (int)((any_function *)real_function(real))(arguments[0], arguments[1], arguments[2], arguments[3], 0, 0);
    wait.outcome = result == timed_out ? WAIT_TIMED_OUT : WAIT_DONE;
    return result;
}

#define WAITS_ON_CONDITION(name, timed_out)                                                                            \
    ANY_WRAPPER(name) {                                                                                                \
        (void)e, (void)f;                                                                                              \
        return wait_on_condition(CALLER(#name), &real_##name, timed_out, (const long[]){a, b, c, d});                  \
    }

#define WAITS_ON_SEMAPHORE(name)                                                                                       \
    ANY_WRAPPER(name) {                                                                                                \
        WAIT_SCOPE(#name, WAIT_SEMAPHORE, (const void *)a);                                                            \
        int result = (int)ANY_REAL(name)(ANY_ARGUMENTS);                                                               \
        wait.outcome = result == 0 ? WAIT_DONE : errno == ETIMEDOUT ? WAIT_TIMED_OUT : WAIT_ABANDONED;                 \
        return result;                                                                                                 \
    }

#define SIGNALS(name, all)                                                                                             \
    ANY_WRAPPER(name) {                                                                                                \
        wait_signal(CALLER(#name), (const void *)a, all);                                                              \
        return ANY_REAL(name)(ANY_ARGUMENTS);                                                                          \
    }

WAITS_ON_CONDITION(pthread_cond_wait, ETIMEDOUT)
WAITS_ON_CONDITION(pthread_cond_timedwait, ETIMEDOUT)
WAITS_ON_CONDITION(pthread_cond_clockwait, ETIMEDOUT)
THREADS_SINCE(pthread_cond_clockwait, 30)
SIGNALS(pthread_cond_signal, false)
SIGNALS(pthread_cond_broadcast, true)

/* On x86-64, code that names no version gets the conditions of LinuxThreads, and must not reach these wrappers. */
VERSIONED_AS(pthread_cond_wait, nptl, CPU_CONDITIONS_VERSION)
VERSIONED_AS(pthread_cond_timedwait, nptl, CPU_CONDITIONS_VERSION)
VERSIONED_AS(pthread_cond_signal, nptl, CPU_CONDITIONS_VERSION)
VERSIONED_AS(pthread_cond_broadcast, nptl, CPU_CONDITIONS_VERSION)

WAITS_ON_CONDITION(cnd_wait, thrd_timedout)
WAITS_ON_CONDITION(cnd_timedwait, thrd_timedout)
SIGNALS(cnd_signal, false)
SIGNALS(cnd_broadcast, true)

WAITS_ON_SEMAPHORE(sem_wait)
WAITS_ON_SEMAPHORE(sem_timedwait)
WAITS_ON_SEMAPHORE(sem_clockwait)
THREADS_SINCE(sem_clockwait, 30)
SIGNALS(sem_post, false)

WAITS(semop, WAIT_SEMAPHORE)
WAITS(semtimedop, WAIT_SEMAPHORE)
WAITS(pthread_barrier_wait, WAIT_BARRIER)
