/* Functions and threads whose own peaks lie far from the whole heap's. */
#include "cases.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define FIVE(code) code code code code code
#define THIRTY(code) FIVE(code) FIVE(code) FIVE(code) FIVE(code) FIVE(code) FIVE(code)

enum { MIB = 1 << 20, THREADS = 4, ROUNDS = 20000 };

FRAME void dwarf_the_rest(void) {
    free(keep(malloc(100 * MIB)));
}

FRAME void one_block(void) {
    free(keep(malloc(30 * MIB)));
}

FRAME void in_turn(void) {
    THIRTY(free(keep(malloc(MIB)));)
}

FRAME void *take_block(size_t size) {
    return keep(malloc(size));
}

FRAME void all_at_once(void) {
    void *blocks[30], **next = blocks;
    THIRTY(*next++ = take_block(MIB);)
    while (next > blocks)
        free(*--next);
}

static inline __attribute__((always_inline)) void inlined_pairs(void) {
    for (int i = 0; i < 10; i++) {
        void *first = keep(malloc(MIB)), *second = keep(malloc(2 * MIB));
        free(first);
        free(second);
    }
}

FRAME void maps_twice(void) {
    for (int i = 0; i < 2; i++) {
        void *block = keep(malloc(MIB));
        CHECK(munmap(mmap(NULL, 8 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 8 * MIB) == 0);
        free(block);
    }
}

FRAME void functions(void) {
    one_block();
    in_turn();
    all_at_once();
    inlined_pairs();
    maps_twice();
    dwarf_the_rest();
}

static pthread_barrier_t barrier;

/* All threads hold a block at once, and each frees another's. */
FRAME void hold_together(void) {
    static void *blocks[THREADS];
    static int arrivals;
    int place = __atomic_fetch_add(&arrivals, 1, __ATOMIC_RELAXED);
    blocks[place] = take_block(MIB);
    pthread_barrier_wait(&barrier);
    free(blocks[(place + 1) % THREADS]);
}

/* With sizes in no order, so that the journal is long. */
FRAME void churn(void) {
    unsigned seed = (unsigned)syscall(SYS_gettid);
    for (int i = 0; i < ROUNDS; i++)
        free(take_block((size_t)rand_r(&seed) % 10000));
}

FRAME void *work(void *unused) {
    churn();
    pthread_barrier_wait(&barrier);
    hold_together();
    pthread_barrier_wait(&barrier);
    churn();
    name_thread("named-late");
    return unused;
}

FRAME void threads(void) {
    CHECK(pthread_barrier_init(&barrier, NULL, THREADS) == 0);
    run_threads(THREADS, work);
    dwarf_the_rest();
}

/* With an argument of 1, the child is killed. */
FRAME void child(void) {
    in_turn();
    if (fork() == 0) {
        all_at_once();
        dwarf_the_rest();
        _exit(number_argument(0) ? raise(SIGKILL) : 0);
    }
    CHECK(wait(NULL) > 0);
}

MAIN(CASE(functions), CASE(threads), CASE(child))
