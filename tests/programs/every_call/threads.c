/* Threads, their locks and their other waits. */
#include "rows.h"

#include <linux/futex.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <threads.h>

static pthread_mutex_t mutex;
static pthread_rwlock_t rwlock;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static mtx_t c11_mutex;
static cnd_t c11_condition;

static void *hold(void *unused) {
    CHECK(!pthread_mutex_lock(&mutex) && !pthread_rwlock_wrlock(&rwlock) && mtx_lock(&c11_mutex) == thrd_success);
    return unused;
}

FRAME void locks(void) {
    pthread_mutexattr_t checking;
    pthread_rwlockattr_t shared;
    pthread_spinlock_t spin;
    pthread_barrier_t barrier;
    CHECK(!pthread_mutexattr_init(&checking) && !pthread_mutexattr_settype(&checking, PTHREAD_MUTEX_ERRORCHECK));
    CHECK(!pthread_rwlockattr_init(&shared) && !pthread_rwlockattr_setpshared(&shared, PTHREAD_PROCESS_SHARED));
    IS(0, pthread_mutex_init(&mutex, &checking));
    IS(EPERM, pthread_mutex_unlock(&mutex));
    IS(0, pthread_mutex_lock(&mutex));
    IS(EDEADLK, pthread_mutex_lock(&mutex));
    IS(EBUSY, pthread_mutex_trylock(&mutex));
    IS(EBUSY, pthread_mutex_destroy(&mutex));
    IS(0, pthread_mutex_unlock(&mutex));
    IS(1, (pthread_rwlock_init(&rwlock, &shared), rwlock.__data.__shared != 0));
    IS(0, pthread_rwlock_rdlock(&rwlock));
    IS(EBUSY, pthread_rwlock_trywrlock(&rwlock));
    IS(0, pthread_rwlock_unlock(&rwlock));
    IS(0, pthread_rwlock_wrlock(&rwlock));
    IS(EDEADLK, pthread_rwlock_rdlock(&rwlock));
    IS(EBUSY, pthread_rwlock_tryrdlock(&rwlock));
    IS(0, pthread_rwlock_unlock(&rwlock));
    IS(0, pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE));
    IS(0, pthread_spin_lock(&spin));
    IS(EBUSY, pthread_spin_trylock(&spin));
    IS(0, pthread_spin_unlock(&spin) || pthread_spin_trylock(&spin) || pthread_spin_unlock(&spin));
    IS(0, pthread_spin_destroy(&spin));
    IS(thrd_success, mtx_init(&c11_mutex, mtx_timed | mtx_recursive));
    IS(thrd_success, mtx_lock(&c11_mutex));
    IS(thrd_success, mtx_trylock(&c11_mutex));
    IS(thrd_success, mtx_unlock(&c11_mutex) | mtx_unlock(&c11_mutex));
    IS(thrd_error, mtx_unlock(&c11_mutex));
    IS(PTHREAD_BARRIER_SERIAL_THREAD, (pthread_barrier_init(&barrier, NULL, 1), pthread_barrier_wait(&barrier)));
    run_threads(1, hold);
#define TIMES_OUT(timed, on_clock, ...)                                                                                \
    IS(ETIMEDOUT, timed(__VA_ARGS__, &past)), IS(EINVAL, timed(__VA_ARGS__, &invalid)),                                \
        IS(ETIMEDOUT, on_clock(__VA_ARGS__, CLOCK_MONOTONIC, &past)),                                                  \
        IS(EINVAL, on_clock(__VA_ARGS__, CLOCK_TAI, &past))
    TIMES_OUT(pthread_mutex_timedlock, pthread_mutex_clocklock, &mutex);
    TIMES_OUT(pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock, &rwlock);
    TIMES_OUT(pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock, &rwlock);
    IS(thrd_timedout, mtx_timedlock(&c11_mutex, &past));
    IS(0, pthread_rwlock_destroy(&rwlock));
    DOES(mtx_destroy(&c11_mutex));
}

static void *wake(void *all) {
    pthread_mutex_lock(&mutex);
    CHECK((all ? pthread_cond_broadcast(&condition) : pthread_cond_signal(&condition)) == 0);
    pthread_mutex_unlock(&mutex);
    return all;
}

static int wake_c11(void *all) {
    CHECK(mtx_lock(&c11_mutex) == thrd_success);
    CHECK((all ? cnd_broadcast(&c11_condition) : cnd_signal(&c11_condition)) == thrd_success);
    CHECK(mtx_unlock(&c11_mutex) == thrd_success);
    return all ? 7 : 8;
}

static void *stack_size(void *unused) {
    pthread_attr_t attributes;
    size_t size = 0;
    CHECK(!pthread_getattr_np(pthread_self(), &attributes) && !pthread_attr_getstacksize(&attributes, &size));
    return (char *)unused + size;
}

static void *stay(void *unused) {
    pause();
    return unused;
}

FRAME void threads(void) {
    pthread_t thread;
    thrd_t c11_thread;
    pthread_attr_t small;
    sem_t semaphore;
    void *result;
    struct timespec late = deadline(CLOCK_REALTIME, 60000);
    CHECK(!pthread_attr_init(&small) && !pthread_attr_setstacksize(&small, 4UL * PAGE) && !sem_init(&semaphore, 0, 0));
    CHECK(mtx_init(&c11_mutex, mtx_plain) == thrd_success && cnd_init(&c11_condition) == thrd_success);
    CHECK(pthread_mutex_lock(&mutex) == 0 && mtx_lock(&c11_mutex) == thrd_success);
    TIMES_OUT(pthread_cond_timedwait, pthread_cond_clockwait, &condition, &mutex);
    IS(thrd_timedout, cnd_timedwait(&c11_condition, &c11_mutex, &past));
    IS(0, (thread = start(wake, NULL), pthread_cond_wait(&condition, &mutex)));
    IS(1, (result = &thread, pthread_timedjoin_np(thread, &result, &late) == 0 && !result));
    IS(0, (thread = start(wake, &thread), pthread_cond_wait(&condition, &mutex)));
    IS(1, pthread_clockjoin_np(thread, &result, CLOCK_REALTIME, &late) == 0 && result == &thread);
    for (int all = 0; all < 2; all++) {
        IS(thrd_success, thrd_create(&c11_thread, wake_c11, all ? &thread : NULL));
        IS(thrd_success, cnd_wait(&c11_condition, &c11_mutex));
        IS(thrd_success, thrd_join(c11_thread, &out.number));
    }
    IS(0, pthread_create(&thread, &small, stack_size, (void *)1));
    IS(4 * PAGE + 1, (pthread_join(thread, &result), result));
    thread = start(stay, NULL);
    IS(0, pthread_setname_np(thread, "stays") || pthread_getname_np(thread, out.bytes, 16));
    IS(ETIMEDOUT, pthread_timedjoin_np(thread, NULL, &past));
    IS(ETIMEDOUT, pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &past));
    IS(EINVAL, pthread_clockjoin_np(thread, NULL, CLOCK_TAI, &past));
    IS(PTHREAD_CANCELED, (pthread_cancel(thread), join(thread)));
    IS(0, sem_post(&semaphore) || sem_wait(&semaphore));
    FAILS(ETIMEDOUT, sem_timedwait(&semaphore, &past));
    FAILS(ETIMEDOUT, sem_clockwait(&semaphore, CLOCK_MONOTONIC, &past));
    FAILS(EINVAL, sem_clockwait(&semaphore, CLOCK_TAI, &past));
    IS(0, prctl(PR_SET_NAME, "named") || prctl(PR_GET_NAME, out.bytes));
    FAILS(EINVAL, prctl(PR_GET_NO_NEW_PRIVS, 0, 1, 0, 0));
    FAILS(EINVAL, prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 1, 0));
    FAILS(EINVAL, prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 1));
    FAILS(ETIMEDOUT, syscall(SYS_futex, &out.number, FUTEX_WAIT_BITSET, out.number, &past, NULL, 1));
    FAILS(EINVAL, syscall(SYS_futex, &out.number, FUTEX_WAIT_BITSET, out.number, &past, NULL, 0));
}

MAIN(CASE(locks), CASE(threads))
