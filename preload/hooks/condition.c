/* Conditions, semaphores and barriers. `a` is the object. */
#include "preload/calls/gil.h"
#include "preload/hooks/lock.h"
#include "preload/waits/channels.h"

#include <errno.h>
#include <string.h>
#include <threads.h>

/* glibc's layouts, which have stood since 2.23. A wrong guess would cost only a link between two threads. */
struct semaphore {
    uint32_t value, waiters;
    int shared;
};

struct barrier {
    uint32_t arrived, round, count;
};

enum { CONDITION_SHARED = 1, CONDITION_WAITER = 8 };

/* Which word of a condition has those; -1 if not known. It moved in glibc 2.41. */
static int flags_word = -1;

__attribute__((constructor)) static void find_flags_word(void) {
    pthread_condattr_t shared;
    pthread_cond_t condition;
    uint32_t words[sizeof(condition) / sizeof(uint32_t)];
    if (pthread_condattr_init(&shared) || pthread_condattr_setpshared(&shared, PTHREAD_PROCESS_SHARED) ||
        pthread_cond_init(&condition, &shared))
        return;
    memcpy(words, &condition, sizeof(words));
    for (int i = 0; i < (int)(sizeof(words) / sizeof(*words)); i++)
        flags_word = words[i] == CONDITION_SHARED ? i : flags_word;
    pthread_cond_destroy(&condition);
}

/* The channel of an object that processes share, or 0. With `awaited`, also 0 while nobody waits on it. */
static uint32_t condition_channel(long object, bool awaited) {
    unsigned flags = flags_word < 0 ? 0 : PEEK(((const uint32_t *)object)[flags_word]);
    return UNLIKELY(flags & CONDITION_SHARED) && (!awaited || flags >= CONDITION_WAITER)
               ? channels_of_address((const void *)object)
               : 0;
}

static uint32_t semaphore_channel(long object, bool awaited) {
    const struct semaphore *semaphore = (const struct semaphore *)object;
    return UNLIKELY(semaphore->shared) && (!awaited || PEEK(semaphore->waiters)) ? channels_of_address(semaphore) : 0;
}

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
    bool is_for_gil = interpreter_is_in_gil((uintptr_t)arguments[0]);
    WAIT_DECLARE();
    if (is_for_gil)
        gil_begin_wait(caller);
    else
        wait_begin_as(&wait, caller,
                      (struct ledger_wait){WAIT_CONDITION, .address = (uintptr_t)arguments[0],
                                           .channel = condition_channel(arguments[0], false)});
    int result =
        (int)((any_function *)real_function(real))(arguments[0], arguments[1], arguments[2], arguments[3], 0, 0);
    wait.outcome = result == timed_out ? WAIT_TIMED_OUT : WAIT_DONE;
    if (is_for_gil)
        gil_end_wait((const void *)arguments[0]);
    return result;
}

#define WAITS_ON_CONDITION(name, timed_out)                                                                            \
    ANY_WRAPPER(name) {                                                                                                \
        (void)e, (void)f;                                                                                              \
        return wait_on_condition(CALLER(#name), &real_##name, timed_out, (const long[]){a, b, c, d});                  \
    }

#define WAITS_ON_SEMAPHORE(name)                                                                                       \
    ANY_WRAPPER(name) {                                                                                                \
        WAIT_DECLARE();                                                                                                \
        wait_begin_as(                                                                                                 \
            &wait, CALLER(#name),                                                                                      \
            (struct ledger_wait){WAIT_SEMAPHORE, .address = (uintptr_t)a, .channel = semaphore_channel(a, false)});    \
        int result = (int)wait_call_again_if_cut(ANY_REAL(name), WAIT_SEMAPHORE, ANY_ARGUMENTS);                       \
        wait.outcome = result == 0 ? WAIT_DONE : errno == ETIMEDOUT ? WAIT_TIMED_OUT : WAIT_ABANDONED;                 \
        return result;                                                                                                 \
    }

#define SIGNALS(name, all, channel_of)                                                                                 \
    ANY_WRAPPER(name) {                                                                                                \
        if (interpreter_is_in_gil((uintptr_t)a))                                                                       \
            gil_note_signal(CALLER(#name), (const void *)a);                                                           \
        else                                                                                                           \
            wait_signal(CALLER(#name), (const void *)a, all);                                                          \
        if (channel_of(a, true))                                                                                       \
            wait_signal_channel(CALLER(#name), channels_of_address((const void *)a));                                  \
        CALLER_FRAME_SCOPE(CALLER(NULL));                                                                              \
        return ANY_REAL(name)(ANY_ARGUMENTS);                                                                          \
    }

WAITS_ON_CONDITION(pthread_cond_wait, ETIMEDOUT)
WAITS_ON_CONDITION(pthread_cond_timedwait, ETIMEDOUT)
WAITS_ON_CONDITION(pthread_cond_clockwait, ETIMEDOUT)
THREADS_SINCE(pthread_cond_clockwait, 30)
SIGNALS(pthread_cond_signal, false, condition_channel)
SIGNALS(pthread_cond_broadcast, true, condition_channel)

/* On x86-64, code that names no version gets the conditions of LinuxThreads, and must not reach these wrappers. */
ONLY_VERSION(pthread_cond_wait, CPU_CONDITIONS_VERSION)
ONLY_VERSION(pthread_cond_timedwait, CPU_CONDITIONS_VERSION)
ONLY_VERSION(pthread_cond_signal, CPU_CONDITIONS_VERSION)
ONLY_VERSION(pthread_cond_broadcast, CPU_CONDITIONS_VERSION)

WAITS_ON_CONDITION(cnd_wait, thrd_timedout)
WAITS_ON_CONDITION(cnd_timedwait, thrd_timedout)
SIGNALS(cnd_signal, false, condition_channel)
SIGNALS(cnd_broadcast, true, condition_channel)

WAITS_ON_SEMAPHORE(sem_wait)
WAITS_ON_SEMAPHORE(sem_timedwait)
WAITS_ON_SEMAPHORE(sem_clockwait)
THREADS_SINCE(sem_clockwait, 30)
SIGNALS(sem_post, false, semaphore_channel)

WAITS(semop, WAIT_SEMAPHORE)
WAITS(semtimedop, WAIT_SEMAPHORE)

/* The last to arrive wakes the others. */
ANY_WRAPPER(pthread_barrier_wait) {
    const struct barrier *barrier = (const struct barrier *)a;
    if (barrier->count && (PEEK(barrier->arrived) + 1) % barrier->count == 0)
        wait_signal(CALLER("pthread_barrier_wait"), barrier, true);
    WAIT_DECLARE();
    wait_begin(&wait, CALLER("pthread_barrier_wait"), WAIT_BARRIER, (struct wait_target){barrier, -1});
    wait.outcome = WAIT_DONE;
    return ANY_REAL(pthread_barrier_wait)(ANY_ARGUMENTS);
}
