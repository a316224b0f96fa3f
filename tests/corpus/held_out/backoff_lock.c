// A hand-made lock that sleeps between tries guards a route table, which every packet has sorted again.
// function: sort_routes
// events: +cpu
#include "../corpus.h"

#include <stdatomic.h>

static atomic_bool table_busy;
static pthread_mutex_t counters_lock = PTHREAD_MUTEX_INITIALIZER;
static long forwarded;

static NOINLINE void table_acquire(void) {
    unsigned pause_us = 50;
    while (atomic_exchange_explicit(&table_busy, true, memory_order_acquire)) {
        usleep(pause_us);
        if (pause_us < 800)
            pause_us *= 2;
    }
}

static NOINLINE void sort_routes(void) {
    COMPUTE_MS(4);
}

static NOINLINE void route_packet(void) {
    table_acquire();
    sort_routes();
    atomic_store_explicit(&table_busy, false, memory_order_release);
}

static void *forwarder(void *unused) {
    while (running()) {
        route_packet();
        pthread_mutex_lock(&counters_lock);
        forwarded++;
        pthread_mutex_unlock(&counters_lock);
        COMPUTE_MS(0.3);
    }
    return unused;
}

int main(void) {
    start_timer(10);
    start_idle_pool(6);
    run_team("forwarder", 5, forwarder);
    printf("%ld packets\n", forwarded);
    return 0;
}
