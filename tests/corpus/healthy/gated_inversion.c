// Two locks are nested in both orders, but always under a third, so they cannot deadlock.
// kind: none
// events: +lock-order
#include "../corpus.h"

static pthread_mutex_t rename_lock = PTHREAD_MUTEX_INITIALIZER;

static struct folder {
    pthread_mutex_t lock;
    long files;
} inbox = {PTHREAD_MUTEX_INITIALIZER, 100}, archive = {PTHREAD_MUTEX_INITIALIZER, 100};

NOINLINE static void move_file(struct folder *from, struct folder *to) {
    pthread_mutex_lock(&rename_lock);
    pthread_mutex_lock(&from->lock);
    pthread_mutex_lock(&to->lock);
    from->files--;
    to->files++;
    pthread_mutex_unlock(&to->lock);
    pthread_mutex_unlock(&from->lock);
    pthread_mutex_unlock(&rename_lock);
}

NOINLINE static long count_files(struct folder *folder) {
    pthread_mutex_lock(&folder->lock);
    long files = folder->files;
    pthread_mutex_unlock(&folder->lock);
    return files;
}

static void *sync_folder(void *index) {
    struct folder *from = index ? &inbox : &archive, *to = index ? &archive : &inbox;
    while (running()) {
        if (count_files(from) > 0)
            move_file(from, to);
        SLEEP_MS(index ? 17 : 23);
    }
    return NULL;
}

int main(void) {
    start_idle_pool(2);
    run_team("sync", 2, sync_folder);
}
