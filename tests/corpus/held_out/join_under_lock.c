/* Closing a store joins its flusher while holding the lock that the flusher needs in order to finish.
 * kind: deadlock
 * stop: 1.8
 */
#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

struct store {
    pthread_mutex_t lock;
    pthread_t flusher;
    bool closing;
    int dirty_pages;
};

static void *flush_pages(void *argument) {
    struct store *store = argument;
    for (bool last = false; !last;) {
        usleep(20000);
        pthread_mutex_lock(&store->lock);
        store->dirty_pages = 0;
        last = store->closing;
        pthread_mutex_unlock(&store->lock);
    }
    return NULL;
}

__attribute__((noinline)) static void store_close(struct store *store) {
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    pthread_join(store->flusher, NULL);
    pthread_mutex_unlock(&store->lock);
}

static void *report_health(void *unused) {
    while (usleep(50000) == 0) {
    }
    return unused;
}

int main(void) {
    static struct store store = {.lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_t reporter;
    if (pthread_create(&reporter, NULL, report_health, NULL) ||
        pthread_create(&store.flusher, NULL, flush_pages, &store))
        return 1;
    for (int i = 0; i < 30; i++) {
        pthread_mutex_lock(&store.lock);
        store.dirty_pages++;
        pthread_mutex_unlock(&store.lock);
        usleep(5000);
    }
    store_close(&store);
    return 0;
}
