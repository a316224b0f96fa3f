// Four threads step a grid and meet at a barrier. One has the boundary too, which takes far longer than its share.
// function: apply_boundary
// events: +cpu
#include "../corpus.h"

enum { THREADS = 4 };
static pthread_barrier_t step_done;
static bool finished;

NOINLINE static void relax_interior(void) {
    COMPUTE_MS(1);
}

NOINLINE static void apply_boundary(void) {
    COMPUTE_MS(14);
}

static void *solver(void *index) {
    while (!finished) {
        relax_interior();
        if ((long)index == 2)
            apply_boundary();
        // The second barrier lets all see one decision.
        if (pthread_barrier_wait(&step_done) != 0)
            finished = !running();
        pthread_barrier_wait(&step_done);
    }
    return NULL;
}

int main(void) {
    pthread_barrier_init(&step_done, NULL, THREADS);
    start_idle_pool(4);
    start_timer(100);
    run_team("solver", THREADS, solver);
}
