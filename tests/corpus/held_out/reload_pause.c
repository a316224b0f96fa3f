// Lookups are quick, but for one moment when the zone is parsed again under the write lock.
// function: parse_zone_file
// events: +cpu
#include "../corpus.h"

static pthread_rwlock_t zone_lock = PTHREAD_RWLOCK_INITIALIZER;
static long serial;

static NOINLINE void parse_zone_file(void) {
    COMPUTE_MS(320);
    serial++;
}

static void *reloader(void *unused) {
    SLEEP_MS(650);
    pthread_rwlock_wrlock(&zone_lock);
    parse_zone_file();
    pthread_rwlock_unlock(&zone_lock);
    return unused;
}

static NOINLINE void answer_query(void) {
    pthread_rwlock_rdlock(&zone_lock);
    COMPUTE_MS(0.03);
    pthread_rwlock_unlock(&zone_lock);
}

static void *resolver(void *unused) {
    while (running()) {
        answer_query();
        SLEEP_MS(3);
    }
    return unused;
}

int main(void) {
    start_idle_pool(3);
    start_timer(250);
    pthread_t thread = spawn("reloader", reloader, NULL);
    run_team("resolver", 4, resolver);
    pthread_join(thread, NULL);
    printf("serial %ld\n", serial);
    return 0;
}
