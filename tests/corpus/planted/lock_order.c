// Two threads nest a directory's lock and an inode's in opposite orders. Only their timing keeps them apart.
// kind: lock-order
// events: +lock-order
#include "../corpus.h"

static pthread_mutex_t directory_lock = PTHREAD_MUTEX_INITIALIZER, inode_lock = PTHREAD_MUTEX_INITIALIZER;
static long links;

NOINLINE static void link_entry(void) {
    pthread_mutex_lock(&directory_lock);
    pthread_mutex_lock(&inode_lock);
    links++;
    pthread_mutex_unlock(&inode_lock);
    pthread_mutex_unlock(&directory_lock);
}

NOINLINE static void evict_inode(void) {
    pthread_mutex_lock(&inode_lock);
    pthread_mutex_lock(&directory_lock);
    links--;
    pthread_mutex_unlock(&directory_lock);
    pthread_mutex_unlock(&inode_lock);
}

static void *file_server(void *unused) {
    while (elapsed_ms() < 500) {
        link_entry();
        SLEEP_MS(10);
    }
    while (running())
        SLEEP_MS(10);
    return unused;
}

static void *reclaimer(void *unused) {
    while (running()) {
        SLEEP_MS(50);
        if (elapsed_ms() > 900)
            evict_inode();
    }
    return unused;
}

int main(void) {
    start_idle_pool(4);
    pthread_t threads[] = {spawn("server", file_server, NULL), spawn("reclaimer", reclaimer, NULL)};
    pthread_join(threads[0], NULL);
    pthread_join(threads[1], NULL);
}
