/* malloc/free pairs from 16 call sites at a chosen stack depth, on N threads.
 * usage: churn THREADS DEPTH PAIRS_PER_THREAD */
#include "timing.h"

enum { LIVE = 1024 };
static long pairs;
static long depth;

// NOLINTBEGIN(bugprone-macro-parentheses): mistakes the return type for a product
#define SITE(n)                                                                                                        \
    FRAME void *site##n(size_t size) {                                                                                 \
        char *block = malloc(size);                                                                                    \
        block[0] = n;                                                                                                  \
        return block;                                                                                                  \
    }
// NOLINTEND(bugprone-macro-parentheses)
// clang-format off
SITE(0) SITE(1) SITE(2) SITE(3) SITE(4) SITE(5) SITE(6) SITE(7)
SITE(8) SITE(9) SITE(10) SITE(11) SITE(12) SITE(13) SITE(14) SITE(15)
static void *(*const sites[])(size_t) = {site0, site1, site2,  site3,  site4,  site5,  site6,  site7,
                                         site8, site9, site10, site11, site12, site13, site14, site15};
// clang-format on

FRAME void churn(void) {
    void *live[LIVE] = {0};
    for (long i = 0; i < pairs; i++) {
        free(live[i % LIVE]);
        live[i % LIVE] = sites[i % 16](16 + (size_t)(i % 32) * 8);
    }
    for (int i = 0; i < LIVE; i++)
        free(live[i]);
}

FRAME void descend(long left) {
    if (left > 0)
        descend(left - 1);
    else
        churn();
    __asm__ volatile(""); /* keeps the frame: no tail call */
}

static void *worker(void *unused) {
    descend(depth);
    return unused;
}

int main(int argc, char **argv) {
    if (argc != 4 || number(argv[1]) > MAX_THREADS)
        return fprintf(stderr, "usage: churn THREADS DEPTH PAIRS\n"), 2;
    depth = number(argv[2]), pairs = number(argv[3]);
    time_threads(number(argv[1]), worker, pairs);
}
