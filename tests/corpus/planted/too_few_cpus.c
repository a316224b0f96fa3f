// Eight threads render independent tiles on one CPU. They share only a counter, whose holder is sometimes preempted.
// kind: starvation
// cpus: 1
#include "../corpus.h"

static pthread_mutex_t tiles_lock = PTHREAD_MUTEX_INITIALIZER;
static long next_tile;

NOINLINE static long claim_tile(void) {
    pthread_mutex_lock(&tiles_lock);
    long tile = next_tile++;
    pthread_mutex_unlock(&tiles_lock);
    return tile;
}

NOINLINE static void render_tile(long tile) {
    COMPUTE_MS(2 + (double)(tile % 3));
}

static void *renderer(void *unused) {
    while (running())
        render_tile(claim_tile());
    return unused;
}

int main(void) {
    start_idle_pool(10);
    start_timer(50);
    run_team("renderer", 8, renderer);
}
