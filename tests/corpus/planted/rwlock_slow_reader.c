// An exporter keeps a read lock while it formats the whole table, so the threads that update it wait.
// function: export_routes
// events: +cpu
#include "../corpus.h"

static pthread_rwlock_t routes_lock = PTHREAD_RWLOCK_INITIALIZER;
static long routes[64];

NOINLINE static long find_route(long key) {
    pthread_rwlock_rdlock(&routes_lock);
    long route = routes[key % 64];
    pthread_rwlock_unlock(&routes_lock);
    return route;
}

NOINLINE static void update_route(long key, long route) {
    pthread_rwlock_wrlock(&routes_lock);
    routes[key % 64] = route;
    pthread_rwlock_unlock(&routes_lock);
}

NOINLINE static void export_routes(void) {
    pthread_rwlock_rdlock(&routes_lock);
    COMPUTE_MS(40);
    pthread_rwlock_unlock(&routes_lock);
}

static void *exporter(void *unused) {
    while (running()) {
        export_routes();
        SLEEP_MS(8);
    }
    return unused;
}

static void *peer(void *unused) {
    for (long key = 0; running(); key++) {
        update_route(key, find_route(key) + 1);
        COMPUTE_MS(0.1);
        SLEEP_MS(1);
    }
    return unused;
}

int main(void) {
    start_idle_pool(6);
    start_timer(20);
    pthread_t thread = spawn("exporter", exporter, NULL);
    run_team("peer", 4, peer);
    pthread_join(thread, NULL);
}
