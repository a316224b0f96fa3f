// A semaphore of one serves as the lock of a catalogue. A maintenance thread sorts the catalogue under it.
// function: reindex_catalogue
// events: +cpu
#include "../corpus.h"
#include <semaphore.h>

static sem_t catalogue_guard;
static long stock[32];

NOINLINE static void enter_catalogue(void) {
    while (sem_wait(&catalogue_guard)) {
    }
}

NOINLINE static void reserve_item(long item) {
    enter_catalogue();
    stock[item % 32]--;
    sem_post(&catalogue_guard);
}

NOINLINE static void reindex_catalogue(void) {
    enter_catalogue();
    COMPUTE_MS(25);
    sem_post(&catalogue_guard);
}

static void *maintenance(void *unused) {
    while (running()) {
        reindex_catalogue();
        SLEEP_MS(6);
    }
    return unused;
}

static void *checkout(void *unused) {
    for (long item = 0; running(); item++) {
        reserve_item(item);
        COMPUTE_MS(0.1);
        SLEEP_MS(1);
    }
    return unused;
}

int main(void) {
    sem_init(&catalogue_guard, 0, 1);
    start_idle_pool(6);
    start_listener();
    pthread_t thread = spawn("maintenance", maintenance, NULL);
    run_team("checkout", 4, checkout);
    pthread_join(thread, NULL);
}
