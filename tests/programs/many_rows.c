/* More rows than the library reads in one step. */
#include "cases.h"

#include <sys/mman.h>

enum { MIB = 1 << 20, DEPTH = 15, STACKS = 1 << DEPTH, BLOCK_BYTES = 100, LEVELS = 5 };

static void *blocks[STACKS];

FRAME void *branch(unsigned path, int depth);

FRAME void *detour(unsigned path, int depth) {
    return keep(branch(path, depth));
}

FRAME void *branch(unsigned path, int depth) {
    return keep(depth ? (path & 1 ? detour : branch)(path >> 1, depth - 1) : malloc(BLOCK_BYTES));
}

FRAME void spike(void) {
    free(keep(malloc(16 * MIB)));
}

FRAME void *free_half(void *unused) {
    for (unsigned i = 0; i < STACKS; i += 2)
        free(blocks[i]);
    return unused;
}

/* The joint peak comes right after all those rows have changed. */
FRAME void brief_peak(void) {
    CHECK(mmap(NULL, 8 * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    for (int round = 0; round < 3; round++) {
        for (unsigned i = 0; i < STACKS; i++) {
            free(blocks[i]);
            blocks[i] = branch(i, DEPTH);
        }
        burn_ms(25);
    }
    join(start(free_half, NULL));
    spike();
}

#define EIGHT(code) code code code code code code code code

static inline __attribute__((always_inline)) void allocate_64_times(void) {
    EIGHT(EIGHT(keep(malloc(1));))
}

/* The second round would make new frames for addresses that the library had lost. */
FRAME void many_addresses(void) {
    for (size_t round = 0; round < opaque(2); round++) {
        EIGHT(EIGHT(allocate_64_times();))
    }
}

/* It never sleeps, and holds each level for longer than the timeline may go without a point. */
FRAME void levels(void) {
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    for (int i = 0; i < LEVELS; i++) {
        int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        while (clock_ns(CLOCK_MONOTONIC) < now_ns + 100000000 + (now_ns - start_ns) / 16)
            continue;
        blocks[i] = keep(malloc(MIB));
    }
}

MAIN(CASE(brief_peak), CASE(many_addresses), CASE(levels))
