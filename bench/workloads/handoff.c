/* One thread allocates and another frees, a batch at a time.
 * usage: handoff PAIRS */
#include "timing.h"

enum { BATCH = 4096 };
static long batches;
static void *blocks[2][BATCH];
static pthread_barrier_t swap;

static void *worker(void *consumer) {
    for (long batch = 0; batch <= batches; batch++) {
        for (int i = 0; i < BATCH && consumer && batch > 0; i++)
            free(blocks[(batch - 1) % 2][i]);
        for (int i = 0; i < BATCH && !consumer && batch < batches; i++)
            blocks[batch % 2][i] = malloc(16 + (size_t)(i % 32) * 8);
        pthread_barrier_wait(&swap);
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 2)
        return fprintf(stderr, "usage: handoff PAIRS\n"), 2;
    batches = number(argv[1]) / BATCH + 1;
    pthread_barrier_init(&swap, NULL, 2);
    time_threads(2, worker, batches * BATCH);
}
