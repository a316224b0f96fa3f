/* A program's own pools. */
#define PROF_ENABLE
#include "include/prof.h"

#include "cases.h"

#include <sys/wait.h>

static char *slab;

FRAME char *take(size_t offset, size_t size) {
    PROF_MEM_ALLOC("slab", slab + offset, size);
    return slab + offset;
}

FRAME void take_small(void) {
    for (size_t i = 0; i < 1000; i++)
        take(i * 3, 3);
}

FRAME void take_large(void) {
    for (size_t i = 1; i <= 10; i++)
        take(i * 5000, 5000);
}

/* The first block is at the address of the heap block that holds the pool. */
static void inside_the_heap(void) {
    slab = malloc(100000);
    take_small();
    take_large();
    for (size_t i = 0; i < 400; i++)
        PROF_MEM_FREE(slab + i * 3);
    PROF_MEM_FREE(slab);
    PROF_MEM_FREE(slab + 1);
    PROF_MEM_FREE(NULL);
    PROF_MEM_ALLOC("slab", NULL, 1);
}

static void nested(void) {
    static char memory[4096];
    PROF_MEM_ALLOC("pages", memory, 4096);
    PROF_MEM_ALLOC("objects", memory, 16);
    PROF_MEM_FREE(memory);
}

static void reset(void) {
    static char memory[100];
    for (int round = 0; round < 5; round++)
        for (int i = 0; i < 10; i++)
            PROF_MEM_ALLOC("arena", memory + i * 10, 10);
}

enum { SLOTS = 4096, ROUNDS = 100000 };
static char slots[SLOTS];

/* Whoever wins a slot turns it from free to taken or back, so threads free each other's blocks and reuse them at once.
 */
static void *trade(void *unused) {
    enum { FREE, TAKEN, CHANGING };
    static unsigned seeds;
    unsigned seed = __atomic_add_fetch(&seeds, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < ROUNDS; i++) {
        char *slot = &slots[rand_r(&seed) % SLOTS];
        char was = __atomic_exchange_n(slot, CHANGING, __ATOMIC_ACQUIRE);
        if (was == FREE)
            PROF_MEM_ALLOC("slots", slot, (size_t)(slot - slots));
        else if (was == TAKEN)
            PROF_MEM_FREE(slot);
        if (was != CHANGING)
            __atomic_store_n(slot, was == FREE ? TAKEN : FREE, __ATOMIC_RELEASE);
    }
    return unused;
}

/* Prints the live blocks and bytes. */
static void trading(void) {
    run_threads(4, trade);
    long count = 0, bytes = 0;
    for (long i = 0; i < SLOTS; i++) {
        count += slots[i];
        bytes += slots[i] * i;
    }
    printf("%ld %ld\n", count, bytes);
}

static void forking(void) {
    PROF_MEM_ALLOC("slots", slots, 100);
    pid_t child = fork();
    if (child) {
        CHECK(waitpid(child, NULL, 0) == child);
        return;
    }
    PROF_MEM_FREE(slots);
    PROF_MEM_ALLOC("slots", slots + 1, 7);
}

MAIN(CASE(inside_the_heap), CASE(nested), CASE(reset), CASE(trading), CASE(forking))
