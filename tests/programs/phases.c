/* Memory that rises and falls in known steps. */
#include "cases.h"

#include <sys/mman.h>

enum { MIB = 1 << 20 };

static void *touched(void *memory, size_t size) {
    CHECK(memory != NULL && memory != MAP_FAILED);
    return memset(memory, 1, size);
}

FRAME void *load(size_t size) {
    return touched(malloc(size), size);
}

FRAME void *build(size_t size) {
    return touched(malloc(size), size);
}

FRAME void *map_slab(size_t size) {
    return touched(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), size);
}

/* Longer than any gap that the cost of a point can cause. */
static void rest(void) {
    usleep(300000);
}

FRAME void steps(void) {
    void *first = load((size_t)30 * MIB);
    rest();
    free(first);
    void *second = build((size_t)10 * MIB);
    rest();
    free(second);
    rest();
}

/* The heap peaks at 30 MiB and the mappings at 35, but together they peak at 45, with no pause to see it in. */
FRAME void joint(void) {
    free(load((size_t)30 * MIB));
    void *block = build((size_t)20 * MIB);
    void *slab = map_slab((size_t)25 * MIB);
    free(block);
    map_slab((size_t)10 * MIB);
    munmap(slab, (size_t)25 * MIB);
}

FRAME void ends_by_unmapping(void) {
    void *block = build((size_t)20 * MIB);
    munmap(map_slab((size_t)25 * MIB), (size_t)25 * MIB);
    free(block);
}

FRAME void untouched(void) {
    keep(malloc((size_t)100 * MIB));
    load((size_t)10 * MIB);
}

/* One block in 64 stays, so the allocator can give nothing back. */
FRAME void fragmented(void) {
    static void *blocks[40000];
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = load(1000);
    for (size_t i = 0; i < COUNT(blocks); i++)
        if (i % 64 != 63)
            free(blocks[i]);
    build((size_t)8 * MIB);
}

FRAME void restless(void) {
    for (int64_t end = clock_ns(CLOCK_MONOTONIC) + number_argument(0) * 1000000; clock_ns(CLOCK_MONOTONIC) < end;) {
        static size_t round;
        void *block = keep(malloc((round++ * 7 % 13 + 1) * MIB));
        usleep(500);
        free(block);
    }
}

FRAME void hold(void) {
    load((size_t)30 * MIB);
    puts("ready");
    pause();
}

MAIN(CASE(steps), CASE(joint), CASE(ends_by_unmapping), CASE(untouched), CASE(fragmented), CASE(restless), CASE(hold))
