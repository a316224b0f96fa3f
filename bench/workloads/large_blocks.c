/* Fills a heap with blocks of one size.
 * usage: large_blocks COUNT BYTES */
#include "timing.h"

#include <string.h>

static long count;
static size_t size;
static void *volatile last;

static void *worker(void *unused) {
    for (long i = 0; i < count; i++)
        last = memset(malloc(size), 1, size);
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 3)
        return fprintf(stderr, "usage: large_blocks COUNT BYTES\n"), 2;
    count = number(argv[1]);
    size = (size_t)number(argv[2]);
    time_threads(0, worker, count);
}
