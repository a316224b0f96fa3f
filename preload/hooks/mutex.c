/* Mutexes, POSIX's and C11's.
 *
 * For a default mutex and a hold that is not timed, lock and unlock do here what glibc would: one word and two
 * fields, which static initialisers and debuggers have long fixed. That saves the second call, and the pair then costs
 * about what it does without the library. host.c checks that the real functions are glibc's and do the same. */
#include "common/sys.h"
#include "preload/hooks/lock.h"
#include "preload/state/host.h"

#include <errno.h>
#include <linux/futex.h>
#include <threads.h>

/* Of glibc's `__kind`. */
enum { KIND_TYPE = 3, KIND_ROBUST = 16, KIND_PROCESS_SHARED = 128, KIND_NO_ELISION = 512 };

REAL_DECLARE(pthread_mutex_lock);
REAL_DECLARE(pthread_mutex_unlock);
REAL_DECLARE(pthread_mutex_trylock);
REAL_DECLARE(pthread_mutex_timedlock);
REAL_DECLARE(mtx_trylock);

static int kind_of(const void *mutex) {
    return PEEK(((const pthread_mutex_t *)mutex)->__data.__kind);
}

static int owner_of(const void *mutex) {
    return PEEK(((const pthread_mutex_t *)mutex)->__data.__owner);
}

static bool is_reentered(const void *mutex) {
    return (kind_of(mutex) & KIND_TYPE) == PTHREAD_MUTEX_RECURSIVE &&
           ((const pthread_mutex_t *)mutex)->__data.__count > 1;
}

static bool is_process_shared(const void *mutex) {
    return kind_of(mutex) & KIND_PROCESS_SHARED;
}

static bool looks_busy(const void *mutex) {
    return PEEK(((const pthread_mutex_t *)mutex)->__data.__lock) && owner_of(mutex) != local.thread->tid;
}

/* Only robust mutexes are on a list. */
static uintptr_t *spare_word_of(const void *mutex) {
    return kind_of(mutex) & (KIND_ROBUST | KIND_PROCESS_SHARED) ? NULL
                                                                : (void *)&((pthread_mutex_t *)mutex)->__data.__list;
}

static bool is_acquired(int result) {
    return result == EOWNERDEAD;
}

static int attempt(void *mutex) {
    if ((kind_of(mutex) & KIND_TYPE) == PTHREAD_MUTEX_ERRORCHECK && owner_of(mutex) == local.thread->tid)
        return EDEADLK;
    if (!(kind_of(mutex) & KIND_ROBUST))
        return REAL(pthread_mutex_trylock)(mutex);
    /* A trylock would leave an unrecoverable mutex locked. */
    int result = REAL(pthread_mutex_timedlock)(mutex, &(struct timespec){0});
    return result == ETIMEDOUT ? EBUSY : result;
}

static int attempt_c11(void *mutex) {
    return REAL(mtx_trylock)(mutex);
}

static const struct lock_family posix = {WAIT_MUTEX,
                                         false,
                                         EBUSY,
                                         attempt,
                                         is_acquired,
                                         is_reentered,
                                         is_process_shared,
                                         owner_of,
                                         .looks_busy = looks_busy,
                                         .spare_word_of = spare_word_of};
static const struct lock_family c11 = {WAIT_MUTEX,
                                       false,
                                       thrd_busy,
                                       attempt_c11,
                                       NULL,
                                       is_reentered,
                                       .owner_of = owner_of,
                                       .looks_busy = looks_busy,
                                       .spare_word_of = spare_word_of};

INLINE bool is_plain(const pthread_mutex_t *mutex) {
    return LIKELY(!(kind_of(mutex) & ~KIND_NO_ELISION));
}

INLINE bool take_word(pthread_mutex_t *mutex) {
    int free = 0;
    if (!*host.single_threaded)
        return __atomic_compare_exchange_n(&mutex->__data.__lock, &free, 1, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
    if (mutex->__data.__lock)
        return false;
    mutex->__data.__lock = 1;
    return true;
}

INLINE void own(pthread_mutex_t *mutex) {
    mutex->__data.__owner = local.thread->tid;
    mutex->__data.__nusers++;
}

/* The record is read only under the lock, so that its line moves between CPUs once and not twice. */
INLINE bool record_inline(pthread_mutex_t *mutex) {
    struct thread *thread = local.thread;
    struct ledger_lock *lock = *locks_hint(thread, (uintptr_t)mutex);
    own(mutex);
    if (UNLIKELY(!locks_is_at(lock, (uintptr_t)mutex) || PEEK(lock->acquired) >= PEEK(lock->timed_from) ||
                 local.entry->held_count == LEDGER_MAX_HELD))
        return false;
    lock_record(thread, (struct lock_id){lock, 0}, (uintptr_t)mutex, false, ACQUIRED_UNTIMED, 0);
    return true;
}

static OUT_OF_LINE int record_in_full(pthread_mutex_t *mutex, const char *label) {
    lock_note_acquired(CALLER(label), &posix, mutex, 0);
    return 0;
}

INLINE bool is_inline(const pthread_mutex_t *mutex) {
    return gate_is_open(GATE_PLAIN_MUTEXES) && is_plain(mutex);
}

INLINE bool unlock_inline(pthread_mutex_t *mutex) {
    if (!is_inline(mutex))
        return false;
    struct ledger_thread *entry = local.entry;
    uint32_t count = entry->held_count;
    const struct ledger_held *held = entry->held + count - 1;
    if (UNLIKELY(!count || held->address != (uintptr_t)mutex || held->weight || PEEK(mutex->__data.__lock) != 1))
        return false;
    entry->held_count = count - 1;
    mutex->__data.__owner = 0;
    mutex->__data.__nusers--;
    if (*host.single_threaded)
        mutex->__data.__lock = 0;
    else if (UNLIKELY(__atomic_exchange_n(&mutex->__data.__lock, 0, __ATOMIC_RELEASE) > 1))
        SYS(futex, &mutex->__data.__lock, FUTEX_WAKE_PRIVATE, 1);
    return true;
}

static OUT_OF_LINE int lock_in_full(pthread_mutex_t *mutex) {
    return lock_acquire(CALLER("pthread_mutex_lock"), &posix,
                        &(struct lock_call){&real_pthread_mutex_lock, mutex, 0, 0});
}

static OUT_OF_LINE int lock_busy(pthread_mutex_t *mutex) {
    return lock_wait(CALLER("pthread_mutex_lock"), &posix, &(struct lock_call){&real_pthread_mutex_lock, mutex, 0, 0});
}

EXPORT int pthread_mutex_lock(pthread_mutex_t *mutex) {
    if (!is_inline(mutex))
        return lock_in_full(mutex);
    if (UNLIKELY(!take_word(mutex)))
        return lock_busy(mutex);
    return record_inline(mutex) ? 0 : record_in_full(mutex, "pthread_mutex_lock");
}

static OUT_OF_LINE int try_in_full(pthread_mutex_t *mutex) {
    return lock_try(CALLER("pthread_mutex_trylock"), &posix,
                    &(struct lock_call){&real_pthread_mutex_trylock, mutex, 0, 0});
}

EXPORT int pthread_mutex_trylock(pthread_mutex_t *mutex) {
    if (!is_inline(mutex))
        return try_in_full(mutex);
    if (!take_word(mutex))
        return EBUSY;
    return record_inline(mutex) ? 0 : record_in_full(mutex, "pthread_mutex_trylock");
}

/* An inner unlock of a recursive mutex gives nothing up, and nor does one that the mutex will refuse. */
static bool releases(const pthread_mutex_t *mutex) {
    int type = kind_of(mutex) & KIND_TYPE;
    bool checks_owner = type == PTHREAD_MUTEX_RECURSIVE || type == PTHREAD_MUTEX_ERRORCHECK;
    if (!local.thread || local.image != process.image || !checks_owner)
        return true;
    return !is_reentered(mutex) && (owner_of(mutex) == local.thread->tid || kind_of(mutex) & KIND_ROBUST);
}

static OUT_OF_LINE int unlock_in_full(pthread_mutex_t *mutex) {
    if (!releases(mutex))
        return REAL(pthread_mutex_unlock)(mutex);
    return lock_release(CALLER("pthread_mutex_unlock"), &real_pthread_mutex_unlock, mutex, owner_of);
}

EXPORT int pthread_mutex_unlock(pthread_mutex_t *mutex) {
    return unlock_inline(mutex) ? 0 : unlock_in_full(mutex);
}

EXPORT int pthread_mutex_timedlock(pthread_mutex_t *mutex, const struct timespec *until) {
    struct lock_call call = {&real_pthread_mutex_timedlock, mutex, (long)until, 0};
    return lock_acquire_until(CALLER("pthread_mutex_timedlock"), &posix, &call, CLOCK_REALTIME, until);
}

LOCKS_ON_CLOCK(pthread_mutex_clocklock, posix)
INITIALISES(pthread_mutex_init, WAIT_MUTEX)
DESTROYS(pthread_mutex_destroy)

EXPORT int mtx_trylock(mtx_t *mutex) {
    return lock_try(CALLER("mtx_trylock"), &c11, &(struct lock_call){&real_mtx_trylock, mutex, 0, 0});
}

LOCKS(mtx_lock, c11)
LOCKS_TIMED(mtx_timedlock, c11)
LOCK_WRAPPER(mtx_unlock, releases((void *)a) ? lock_release(CALLER("mtx_unlock"), &real_mtx_unlock, (void *)a, owner_of)
                                             : REAL(mtx_unlock)((void *)a))
INITIALISES(mtx_init, WAIT_MUTEX)
DESTROYS(mtx_destroy)
