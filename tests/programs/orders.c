/* Nested locks. No two threads run at once, so none of these deadlocks. */
#include "cases.h"

enum { RING = 7 };

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER,
                       outer = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t tables[2] = {PTHREAD_RWLOCK_INITIALIZER, PTHREAD_RWLOCK_INITIALIZER};

static inline __attribute__((always_inline)) void nest(pthread_mutex_t *held, pthread_mutex_t *taken) {
    pthread_mutex_lock(held);
    pthread_mutex_lock(taken);
    pthread_mutex_unlock(taken);
    pthread_mutex_unlock(held);
}

FRAME void *forwards(void *unused) {
    nest(&first, &second);
    return unused;
}

FRAME void *backwards(void *unused) {
    nest(&second, &first);
    return unused;
}

FRAME void inverted(void) {
    join(start(forwards, NULL));
    join(start(backwards, NULL));
}

FRAME void gated(void) {
    pthread_mutex_lock(&outer);
    forwards(NULL);
    backwards(NULL);
    pthread_mutex_unlock(&outer);
}

FRAME void gated_only_sometimes(void) {
    gated();
    backwards(NULL);
}

FRAME void gated_by_readers(void) {
    pthread_rwlock_rdlock(tables);
    forwards(NULL);
    backwards(NULL);
    pthread_rwlock_unlock(tables);
}

FRAME void tried(void) {
    forwards(NULL);
    pthread_mutex_lock(&second);
    CHECK(pthread_mutex_trylock(&first) == 0);
}

FRAME void only_read(void) {
    for (int i = 0; i < 2; i++) {
        pthread_rwlock_rdlock(&tables[i]);
        pthread_rwlock_rdlock(&tables[!i]);
        pthread_rwlock_unlock(&tables[!i]);
        pthread_rwlock_unlock(&tables[i]);
    }
}

FRAME void ring(void) {
    pthread_mutex_t *forks = calloc(RING, sizeof(pthread_mutex_t));
    for (int i = 0; i < RING; i++)
        nest(&forks[i], &forks[(i + 1) % RING]);
    free(forks);
}

FRAME void accounts(void) {
    enum { ACCOUNTS = 100 };
    pthread_mutex_t *locks = calloc(ACCOUNTS, sizeof(pthread_mutex_t));
    for (int from = 0; from < ACCOUNTS; from++)
        for (int to = number_argument(0) ? 0 : from; to < ACCOUNTS; to++)
            if (from != to)
                nest(&locks[from], &locks[to]);
    free(locks);
}

FRAME void address_reused(void) {
    for (int i = 0; i < 2; i++) {
        pthread_mutex_t *lock = calloc(1, sizeof(pthread_mutex_t));
        pthread_mutex_init(lock, NULL);
        nest(i ? lock : &outer, i ? &outer : lock);
        free(lock);
    }
}

FRAME void regained(void) {
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    struct timespec soon = deadline(CLOCK_REALTIME, 1);
    pthread_mutex_lock(&first);
    pthread_mutex_lock(&second);
    pthread_cond_timedwait(&never, &first, &soon);
}

FRAME void too_many(void) {
    for (int i = 0; i < 140000; i++) {
        pthread_mutex_init(&second, NULL);
        forwards(NULL);
    }
}

MAIN(CASE(inverted), CASE(gated), CASE(gated_only_sometimes), CASE(gated_by_readers), CASE(tried), CASE(only_read),
     CASE(ring), CASE(accounts), CASE(address_reused), CASE(regained), CASE(too_many))
