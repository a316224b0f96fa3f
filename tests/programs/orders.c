/* Nested locks. No two threads run at once, so none of these deadlocks. */
#include "cases.h"

#include <semaphore.h>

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

static pthread_mutex_t *volatile published;
static pthread_mutex_t *volatile *slot; /* on the heap, where only a call shows that it has been filled */

FRAME void *sweep(void *lock) {
    nest(&outer, lock);
    return NULL;
}

FRAME pthread_mutex_t *new_lock(void) {
    pthread_mutex_t *lock = calloc(1, sizeof(pthread_mutex_t));
    free(keep(malloc(100)));
    return lock;
}

FRAME void held_before_sharing(void) {
    pthread_mutex_t *lock = new_lock();
    nest(lock, &outer);
    join(start(sweep, lock));
}

FRAME void taken_before_sharing(void) {
    pthread_mutex_t *lock = new_lock();
    sweep(lock);
    nest(lock, &outer);
}

FRAME void held_before_and_after_sharing(void) {
    pthread_mutex_t *lock = new_lock();
    for (size_t i = 0; i < opaque(2); i++)
        nest(lock, &outer);
    join(start(sweep, lock));
}

FRAME void *do_nothing(void *unused) {
    return unused;
}

FRAME void shared_by(void) {
    const char *way = arguments[2];
    int ends[2];
    sem_t ready;
    CHECK(pipe(ends) == 0 && sem_init(&ready, 0, 0) == 0);
    slot = calloc(1, sizeof(void *));
    pthread_mutex_t *lock = *slot = new_lock();
    if (!strcmp(way, "global"))
        published = lock;
    else if (!strcmp(way, "unlock"))
        CHECK(pthread_mutex_lock(&first) == 0 && pthread_mutex_unlock(&first) == 0);
    else if (!strcmp(way, "write"))
        CHECK(write(ends[1], "", 1) == 1);
    else if (!strcmp(way, "post"))
        sem_post(&ready);
    else
        start(do_nothing, lock);
    nest(lock, &outer);
    join(start(sweep, lock));
}

/* Bit 0 of `orders` takes the local lock inside the global one, and bit 1 outside it. */
FRAME void use_local_mutex(long orders) {
    pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (orders & 1)
        nest(&outer, &lock);
    if (orders & 2)
        nest(&lock, &outer);
}

FRAME void use_local_rwlock(long is_inside) {
    pthread_rwlock_t lock = PTHREAD_RWLOCK_INITIALIZER;
    pthread_rwlock_wrlock(is_inside ? tables : &lock);
    pthread_rwlock_wrlock(is_inside ? &lock : tables);
    pthread_rwlock_unlock(&lock);
    pthread_rwlock_unlock(tables);
}

FRAME void stack_reused(void) {
    for (long i = 0; i < number_argument(0); i++)
        use_local_mutex(1 + i % 2);
    use_local_rwlock(0);
    use_local_rwlock(1);
    if (number_argument(1))
        use_local_mutex(3);
}

FRAME void known_inversion(pthread_mutex_t *pair) {
    nest(pair + 1, pair);
}

FRAME void new_inversion(pthread_mutex_t *pair) {
    nest(pair + 1, pair);
}

FRAME void two_inversions(void) {
    pthread_mutex_t *locks = calloc(4, sizeof(pthread_mutex_t));
    nest(locks, locks + 1);
    known_inversion(locks);
    nest(locks + 2, locks + 3);
    new_inversion(locks + 2);
    free(locks);
}

MAIN(CASE(held_before_sharing), CASE(taken_before_sharing), CASE(held_before_and_after_sharing), CASE(shared_by),
     CASE(stack_reused), CASE(two_inversions), CASE(inverted), CASE(gated), CASE(gated_only_sometimes),
     CASE(gated_by_readers), CASE(tried), CASE(only_read), CASE(ring), CASE(accounts), CASE(address_reused),
     CASE(regained), CASE(too_many))
