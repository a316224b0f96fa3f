/* For race detectors. */
#include "cases.h"

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static long total, entries;

FRAME void *count(void *unused) {
    for (int i = 0; i < 20000; i++) {
        pthread_mutex_lock(locks);
        total++;
        pthread_mutex_unlock(locks);
        pthread_rwlock_wrlock(&table);
        entries++;
        pthread_rwlock_unlock(&table);
        free(keep(malloc(16)));
    }
    return unused;
}

/* The first thread has the locks to itself, and the others fight. */
FRAME void sound(void) {
    run_threads(1, count);
    run_threads(2, count);
    printf("%ld %ld\n", total, entries);
}

FRAME void *count_unguarded(void *unused) {
    total++;
    return unused;
}

FRAME void races(void) {
    pthread_t other = start(count_unguarded, NULL);
    usleep(50000);
    count_unguarded(NULL);
    join(other);
}

FRAME void inverts_order(void) {
    for (int first = 0; first < 2; first++) {
        pthread_mutex_lock(&locks[first]);
        pthread_mutex_lock(&locks[!first]);
        pthread_mutex_unlock(&locks[!first]);
        pthread_mutex_unlock(&locks[first]);
    }
}

MAIN(CASE(sound), CASE(races), CASE(inverts_order))
