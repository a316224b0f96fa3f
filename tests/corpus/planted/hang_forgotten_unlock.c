// An error path returns with the registry's lock held, and its thread goes back to wait for work. Every client then
// blocks for good, while a timer ticks on.
// kind: hang
// function: register_device
// stop: 2
#include "../corpus.h"

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct queue arrivals = QUEUE_INIT;
static long devices;

NOINLINE static bool register_device(long id) {
    pthread_mutex_lock(&registry_lock);
    if (id == 9)
        return false;
    devices++;
    pthread_mutex_unlock(&registry_lock);
    return true;
}

NOINLINE static long count_devices(void) {
    pthread_mutex_lock(&registry_lock);
    long count = devices;
    pthread_mutex_unlock(&registry_lock);
    return count;
}

static void *hotplug(void *unused) {
    for (long id; (id = queue_pop(&arrivals)) != END;)
        register_device(id);
    return unused;
}

static void *client(void *unused) {
    while (count_devices() < 100)
        SLEEP_MS(2);
    return unused;
}

static void *bus_scanner(void *unused) {
    for (long id = 0; id < 10; id++) {
        SLEEP_MS(15);
        queue_push(&arrivals, id);
    }
    return unused;
}

int main(void) {
    start_idle_pool(6);
    start_timer(10);
    spawn("hotplug", hotplug, NULL);
    pthread_detach(spawn("scanner", bus_scanner, NULL));
    run_team("client", 3, client);
}
