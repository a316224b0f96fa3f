/* One allocation from each of N distinct stacks, to feed the analyzer profiles of a chosen size.
 * usage: stacks N, up to 16 million */
#include "paths.h"

enum { LEVELS = 24 };
static long count;

static void *worker(void *unused) {
    for (long path = 0; path < count; path++)
        descend(path, LEVELS);
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 2)
        return fprintf(stderr, "usage: stacks N\n"), 2;
    count = number(argv[1]);
    time_threads(0, worker, count);
}
