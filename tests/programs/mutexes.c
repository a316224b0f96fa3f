/* Mutexes of every type. Return codes are printed, to compare with a run without libprof. */
#include "sleepers.h"

#include <sys/mman.h>
#include <sys/wait.h>

#define SHOW(call) printf("%s = %d\n", #call, (call))

static pthread_mutex_t mutex;

static void set_up(pthread_mutex_t *target, int type, int robust, int shared) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robust);
    pthread_mutexattr_setpshared(&attributes, shared);
    CHECK(pthread_mutex_init(target, &attributes) == 0);
}

static void *try_from_outside(void *unused) {
    struct timespec soon = deadline(CLOCK_REALTIME, 2), invalid = {0, -1};
    SHOW(pthread_mutex_trylock(&mutex));
    SHOW(pthread_mutex_timedlock(&mutex, &soon));
    SHOW(pthread_mutex_timedlock(&mutex, &invalid));
    SHOW(pthread_mutex_unlock(&mutex));
    return unused;
}

static void lock_twice(int type) {
    struct timespec soon = deadline(CLOCK_REALTIME, 2);
    set_up(&mutex, type, PTHREAD_MUTEX_STALLED, PTHREAD_PROCESS_PRIVATE);
    /* Once while the process has one thread, and once after it has had two. */
    for (int round = 0; round < 2; round++) {
        SHOW(pthread_mutex_clocklock(&mutex, CLOCK_THREAD_CPUTIME_ID, &soon));
        SHOW(pthread_mutex_lock(&mutex));
        SHOW(pthread_mutex_lock(&mutex));
        SHOW(pthread_mutex_trylock(&mutex));
        SHOW(pthread_mutex_timedlock(&mutex, &soon));
        join(start(try_from_outside, NULL));
        SHOW(pthread_mutex_destroy(&mutex));
        for (int i = 0; i < 5; i++)
            SHOW(pthread_mutex_unlock(&mutex));
    }
    SHOW(pthread_mutex_destroy(&mutex));
}

FRAME void recursive(void) {
    lock_twice(PTHREAD_MUTEX_RECURSIVE);
}

FRAME void error_checking(void) {
    lock_twice(PTHREAD_MUTEX_ERRORCHECK);
}

static void *die_holding(void *unused) {
    SHOW(pthread_mutex_lock(&mutex));
    return unused;
}

FRAME void robust(void) {
    set_up(&mutex, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, PTHREAD_PROCESS_PRIVATE);
    join(start(die_holding, NULL));
    SHOW(pthread_mutex_lock(&mutex));
    SHOW(pthread_mutex_consistent(&mutex));
    SHOW(pthread_mutex_unlock(&mutex));
    join(start(die_holding, NULL));
    SHOW(pthread_mutex_lock(&mutex));
    SHOW(pthread_mutex_unlock(&mutex)); /* not made consistent, so it is now unrecoverable */
    SHOW(pthread_mutex_lock(&mutex));
    SHOW(pthread_mutex_lock(&mutex));
    join(start(die_holding, NULL));
}

FRAME void rwlock_errors(void) {
    static pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    struct timespec invalid = {0, -1}, soon = deadline(CLOCK_REALTIME, 2);
    join(start(keep, NULL));
    SHOW(pthread_rwlock_timedrdlock(&lock, &invalid));
    SHOW(pthread_rwlock_clockwrlock(&lock, CLOCK_THREAD_CPUTIME_ID, &soon));
    SHOW(pthread_rwlock_wrlock(&lock));
    SHOW(pthread_rwlock_wrlock(&lock));
    SHOW(pthread_rwlock_rdlock(&lock));
    SHOW(pthread_rwlock_tryrdlock(&lock));
    SHOW(pthread_rwlock_unlock(&lock));
    SHOW(pthread_rwlock_rdlock(&lock));
    SHOW(pthread_rwlock_timedwrlock(&lock, &soon));
    SHOW(pthread_rwlock_unlock(&lock));
}

static pthread_mutex_t *mapped_mutex(int shared) {
    int flags = MAP_ANONYMOUS | (shared == PTHREAD_PROCESS_SHARED ? MAP_SHARED : MAP_PRIVATE);
    pthread_mutex_t *mapped = mmap(NULL, 4096, PROT_READ | PROT_WRITE, flags, -1, 0);
    set_up(mapped, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_STALLED, shared);
    return mapped;
}

/* Neither process ever has a second thread. The child waits 30 ms for a lock that it cannot get. */
FRAME void process_shared(void) {
    pthread_mutex_t *shared = mapped_mutex(PTHREAD_PROCESS_SHARED);
    pthread_mutex_lock(shared);
    int parent = own_tid();
    if (fork() == 0) {
        await_sleep(&parent);
        struct timespec soon = deadline(CLOCK_REALTIME, 30);
        SHOW(pthread_mutex_timedlock(shared, &soon));
        exit(0);
    }
    wait(NULL);
    SHOW(pthread_mutex_unlock(shared));
}

static int taker;

static void *take_and_unmap(void *mapped) {
    announce(&taker);
    pthread_mutex_lock(mapped);
    pthread_mutex_unlock(mapped);
    pthread_mutex_destroy(mapped);
    munmap(mapped, 4096);
    return NULL;
}

FRAME void unmapped_at_once(void) {
    for (int i = 0; i < 200; i++) {
        pthread_mutex_t *mapped = mapped_mutex(PTHREAD_PROCESS_PRIVATE);
        pthread_mutex_lock(mapped);
        pthread_t thread = start(take_and_unmap, mapped);
        await_sleep(&taker);
        pthread_mutex_unlock(mapped);
        join(thread);
    }
}

FRAME void holds_very_many(void) {
    static pthread_mutex_t many[200];
    join(start(keep, NULL));
    for (size_t i = 0; i < COUNT(many); i++)
        CHECK(pthread_mutex_lock(&many[i]) == 0);
    for (size_t i = 0; i < COUNT(many); i++)
        CHECK(pthread_mutex_unlock(&many[i]) == 0);
}

MAIN(CASE(recursive), CASE(error_checking), CASE(robust), CASE(rwlock_errors), CASE(process_shared),
     CASE(unmapped_at_once), CASE(holds_very_many))
