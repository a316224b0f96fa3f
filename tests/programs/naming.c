/* Allocations and a lock whose names are known. Tests find a line by the word in its comment. */
#include "cases.h"

#define INLINED static inline __attribute__((always_inline))

static struct {
    char before[40];
    pthread_mutex_t lock;
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

static pthread_mutex_t plain_lock = PTHREAD_MUTEX_INITIALIZER;

INLINED void *innermost(size_t size) {
    return keep(malloc(size)); /* at-innermost */
}

INLINED void *middle(size_t size) {
    return innermost(size); /* at-middle */
}

/* Not a FRAME, so that gcc may clone it as hidden.constprop.0. */
static __attribute__((noinline)) void hidden(size_t size) {
    free(middle(size)); /* at-hidden */
}

FRAME void two_calls(void) {
    free(keep(malloc(300)));
    free(keep(malloc(20)));
}

/* The call is the last instruction of its line, so the return address is on the next. */
FRAME void heap(void) {
    hidden(1000); /* at-heap */
    two_calls();
}

static void *take(void *lock) {
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
    return NULL;
}

FRAME void locks(void) {
    pthread_mutex_t *both[] = {&table.lock, &plain_lock};
    for (size_t i = 0; i < COUNT(both); i++) {
        pthread_mutex_lock(both[i]);
        pthread_t waiter = start(take, both[i]);
        while (__atomic_load_n(&both[i]->__data.__lock, __ATOMIC_RELAXED) < 2) /* glibc's mark of a waiter */
            usleep(1000);
        pthread_mutex_unlock(both[i]);
        join(waiter);
    }
}

MAIN(CASE(heap), CASE(locks))
