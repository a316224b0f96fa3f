/* An event loop takes a reading fifty times a second, and a writer keeps up with it easily.
 * kind: none
 */
#include "../corpus.h"

#include <poll.h>
#include <stdint.h>
#include <sys/timerfd.h>

static struct queue readings = QUEUE_INIT;

static void *store_readings(void *unused) {
    while (queue_pop(&readings) != END)
        COMPUTE_MS(0.2);
    return unused;
}

int main(void) {
    const struct itimerspec period = {{0, 20000000}, {0, 20000000}};
    int timer = timerfd_create(CLOCK_MONOTONIC, 0);
    check(timer >= 0 && timerfd_settime(timer, 0, &period, NULL) == 0);
    struct pollfd sources[] = {{timer, POLLIN, 0}, {open_listener(), POLLIN, 0}};
    pthread_t writer = spawn("writer", store_readings, NULL);
    while (running()) {
        if (poll(sources, 2, -1) <= 0 || !(sources[0].revents & POLLIN))
            continue;
        uint64_t ticks;
        check(read(timer, &ticks, sizeof ticks) == sizeof ticks);
        queue_push(&readings, (long)ticks);
    }
    queue_push(&readings, END);
    pthread_join(writer, NULL);
    return 0;
}
