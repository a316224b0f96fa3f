// Two processes take the shared locks of an index and a heap in opposite orders.
// kind: deadlock
// stop: 1.5
#include "../corpus.h"
#include <sys/mman.h>

static struct store {
    pthread_mutex_t index_lock, heap_lock;
    long rows;
} * store;

NOINLINE static void insert_tuple(void) {
    pthread_mutex_lock(&store->heap_lock);
    SLEEP_MS(5);
    pthread_mutex_lock(&store->index_lock);
    store->rows++;
    pthread_mutex_unlock(&store->index_lock);
    pthread_mutex_unlock(&store->heap_lock);
}

NOINLINE static void vacuum_index(void) {
    pthread_mutex_lock(&store->index_lock);
    SLEEP_MS(5);
    pthread_mutex_lock(&store->heap_lock);
    store->rows = 0;
    pthread_mutex_unlock(&store->heap_lock);
    pthread_mutex_unlock(&store->index_lock);
}

int main(void) {
    store = mmap(NULL, sizeof *store, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    check(store != MAP_FAILED);
    pthread_mutexattr_t shared;
    pthread_mutexattr_init(&shared);
    pthread_mutexattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&store->index_lock, &shared);
    pthread_mutex_init(&store->heap_lock, &shared);
    if (fork() == 0) {
        start_timer(25);
        SLEEP_MS(100);
        for (;;)
            vacuum_index();
    }
    start_listener();
    start_idle_pool(3);
    for (;;) {
        insert_tuple();
        SLEEP_MS(1);
    }
}
