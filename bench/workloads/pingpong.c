/* Two threads pass one byte to and fro through pipes. With `pinned` both stay on one CPU, which is the worst case:
 * a switch costs a fraction of what waking another CPU does, so what the wrappers add weighs most.
 * usage: pingpong TRIPS [pinned]; prints nanoseconds per round trip. */
#include "timing.h"

#include <sched.h>
#include <unistd.h>

static long trips;
static int pipes[2][2];

static void *worker(void *index) {
    long me = (long)index;
    char byte = 0;
    for (long i = 0; i < trips; i++) {
        if (me == 1 && read(pipes[me][0], &byte, 1) != 1)
            abort();
        if (write(pipes[1 - me][1], &byte, 1) != 1)
            abort();
        if (me == 0 && read(pipes[me][0], &byte, 1) != 1)
            abort();
    }
    return NULL;
}

int main(int argc, char **argv) {
    if (argc != 2 && argc != 3)
        return fprintf(stderr, "usage: pingpong TRIPS [pinned]\n"), 2;
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    if ((argc == 3 && sched_setaffinity(0, sizeof here, &here) != 0) || pipe(pipes[0]) != 0 || pipe(pipes[1]) != 0)
        return perror("pingpong"), 1;
    trips = number(argv[1]);
    time_threads(2, worker, trips);
}
