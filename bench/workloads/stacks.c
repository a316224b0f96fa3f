/* One allocation from each of N distinct stacks, to feed the analyzer profiles of a chosen size.
 * usage: stacks N, up to 16 million; prints nanoseconds per stack. */
#include "timing.h"

enum { LEVELS = 24 };
static long count;
static void *volatile block;

FRAME void descend(long path, int level);

FRAME void left(long path, int level) {
    descend(path, level);
    __asm__ volatile("");
}

FRAME void right(long path, int level) {
    descend(path, level);
    __asm__ volatile("");
}

FRAME void descend(long path, int level) {
    if (level == 0) {
        block = malloc(32);
        free(block);
    } else {
        (path >> (level - 1) & 1 ? right : left)(path, level - 1);
    }
}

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
