/* Reader-writer locks and spin locks. */
#include "preload/hooks/lock.h"

#include <errno.h>

static int attempt_reading(void *lock);
static int attempt_writing(void *lock);
static int attempt_spinning(void *lock);

static int writer_of(const void *lock) {
    return PEEK(((const pthread_rwlock_t *)lock)->__data.__cur_writer);
}

static bool is_process_shared(const void *lock) {
    return ((const pthread_rwlock_t *)lock)->__data.__shared;
}

static uintptr_t *spare_word_of(const void *lock) {
    return is_process_shared(lock) ? NULL : &((pthread_rwlock_t *)lock)->__data.__pad2;
}

static bool has_writer(const void *lock) {
    return writer_of(lock);
}

static bool has_holder(const void *lock) {
    enum { READER_SHIFT = 3 };
    return has_writer(lock) || PEEK(((const pthread_rwlock_t *)lock)->__data.__readers) >> READER_SHIFT;
}

static bool is_taken(const void *lock) {
    return PEEK(*(const pthread_spinlock_t *)lock) != CPU_FREE_SPIN_LOCK;
}

static const struct lock_family reading = {WAIT_RWLOCK,
                                           true,
                                           EBUSY,
                                           attempt_reading,
                                           NULL,
                                           NULL,
                                           is_process_shared,
                                           writer_of,
                                           .looks_busy = has_writer,
                                           .spare_word_of = spare_word_of};
static const struct lock_family writing = {WAIT_RWLOCK,
                                           false,
                                           EBUSY,
                                           attempt_writing,
                                           NULL,
                                           NULL,
                                           is_process_shared,
                                           writer_of,
                                           .looks_busy = has_holder,
                                           .spare_word_of = spare_word_of};
static const struct lock_family spinning = {WAIT_SPIN, false, EBUSY, .attempt = attempt_spinning,
                                            .looks_busy = is_taken};

LOCKS(pthread_rwlock_rdlock, reading)
LOCKS_TIMED(pthread_rwlock_timedrdlock, reading)
LOCKS_ON_CLOCK(pthread_rwlock_clockrdlock, reading)
TRIES(pthread_rwlock_tryrdlock, reading)
LOCKS(pthread_rwlock_wrlock, writing)
LOCKS_TIMED(pthread_rwlock_timedwrlock, writing)
LOCKS_ON_CLOCK(pthread_rwlock_clockwrlock, writing)
TRIES(pthread_rwlock_trywrlock, writing)
UNLOCKS(pthread_rwlock_unlock)
INITIALISES(pthread_rwlock_init, WAIT_RWLOCK)
DESTROYS(pthread_rwlock_destroy)

LOCKS(pthread_spin_lock, spinning)
TRIES(pthread_spin_trylock, spinning)
UNLOCKS(pthread_spin_unlock)
INITIALISES(pthread_spin_init, WAIT_SPIN)
DESTROYS(pthread_spin_destroy)

static int attempt_reading(void *lock) {
    return writer_of(lock) == local.thread->tid ? EDEADLK : REAL(pthread_rwlock_tryrdlock)(lock);
}

static int attempt_writing(void *lock) {
    return writer_of(lock) == local.thread->tid ? EDEADLK : REAL(pthread_rwlock_trywrlock)(lock);
}

static int attempt_spinning(void *lock) {
    return REAL(pthread_spin_trylock)(lock);
}
