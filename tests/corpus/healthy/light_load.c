// A timer descriptor hands a pool a small job every 20 ms. The pool is nearly always free.
// kind: none
// events: +cpu
#include "../corpus.h"
#include <stdint.h>
#include <sys/timerfd.h>

enum { WORKERS = 4 };
static struct queue jobs = QUEUE_INIT;
static pthread_mutex_t stats_lock = PTHREAD_MUTEX_INITIALIZER;
static long samples;

NOINLINE static void take_sample(void) {
    COMPUTE_MS(0.3);
    pthread_mutex_lock(&stats_lock);
    samples++;
    pthread_mutex_unlock(&stats_lock);
}

static void *worker(void *unused) {
    while (queue_pop(&jobs) != END)
        take_sample();
    return unused;
}

static void *scheduler(void *unused) {
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    struct itimerspec period = {{0, 20000000}, {0, 20000000}};
    check(timerfd_settime(timer, 0, &period, NULL) == 0);
    for (uint64_t ticks; running();)
        if (read(timer, &ticks, sizeof ticks) > 0)
            queue_push(&jobs, 1);
    for (int i = 0; i < WORKERS; i++)
        queue_push(&jobs, END);
    return unused;
}

int main(void) {
    start_listener();
    pthread_t thread = spawn("scheduler", scheduler, NULL);
    run_team("worker", WORKERS, worker);
    pthread_join(thread, NULL);
}
