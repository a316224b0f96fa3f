/* Two threads pass one byte to and fro through pipes. One CPU for both is the worst case:
 * a switch costs a fraction of what waking another CPU does, so what the wrappers add weighs most.
 * usage: pingpong TRIPS */
#include "timing.h"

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
    if (argc != 2)
        return fprintf(stderr, "usage: pingpong TRIPS\n"), 2;
    if (pipe(pipes[0]) != 0 || pipe(pipes[1]) != 0)
        return perror("pingpong"), 1;
    trips = number(argv[1]);
    time_threads(2, worker, trips);
}
