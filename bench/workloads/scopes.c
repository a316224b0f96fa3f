/* A timed scope, a count, or two reads of the clock, each as the body of a function.
 * usage: scopes scope|count|clocks CALLS */
#define PROF_ENABLE
#include "include/prof.h"

#include "timing.h"

#include <string.h>

static long calls;

FRAME void scope(void) {
    PROF_FUNCTION();
}

FRAME void count(void) {
    PROF_COUNT("count");
}

FRAME void clocks(void) {
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    clock_gettime(CLOCK_MONOTONIC, &end);
}

static void (*body)(void);

static void *worker(void *unused) {
    for (long i = 0; i < calls; i++)
        body();
    return unused;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*body)(void);
    } bodies[] = {{"scope", scope}, {"count", count}, {"clocks", clocks}};
    for (size_t i = 0; argc == 3 && i < sizeof(bodies) / sizeof(bodies[0]); i++)
        body = strcmp(argv[1], bodies[i].name) == 0 ? bodies[i].body : body;
    if (!body)
        return fprintf(stderr, "usage: scopes scope|count|clocks CALLS\n"), 2;
    calls = number(argv[2]);
    time_threads(1, worker, calls);
}
