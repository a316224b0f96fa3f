/* Very many threads or blocks, and a very large mapping.
 * usage: crowds burst N      N threads live at once and end; then times the start and join of one more
 *        crowds turns N      N threads, one after another, allocate at the same 4,096 stacks
 *        crowds pairs N      each of N threads frees a block of every other, and is woken by many
 *        crowds table N      keeps N blocks in a hash table, and each value points to some other entry
 *        crowds reserve GIB  maps that much, and keeps a block's only pointer in the middle of it */
#include "paths.h"

#include <semaphore.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { LATER_THREADS = 2000, STACK_BITS = 12, WAKES_PER_THREAD = 200 };

static long count;
static pthread_barrier_t everyone;
static void **blocks;
static sem_t *turns;

static void run_at_once(long threads, void *(*function)(void *)) {
    pthread_t *handles = calloc((size_t)threads, sizeof(*handles));
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    for (long i = 0; i < threads; i++)
        if (pthread_create(&handles[i], &small, function, (void *)i) != 0)
            exit(1);
    for (long i = 0; i < threads; i++)
        pthread_join(handles[i], NULL);
    free(handles);
}

static void *do_little(void *unused) {
    descend(0, 0);
    return unused;
}

static void *meet(void *unused) {
    descend(0, 0);
    pthread_barrier_wait(&everyone);
    return unused;
}

static void *start_later_threads(void *unused) {
    for (int i = 0; i < LATER_THREADS; i++)
        run_at_once(1, do_little);
    return unused;
}

static void *use_stacks(void *unused) {
    for (long path = 0; path < 1 << STACK_BITS; path++)
        descend(path, STACK_BITS);
    return unused;
}

static void *take_turns(void *unused) {
    for (long i = 0; i < count; i++)
        run_at_once(1, use_stacks);
    return unused;
}

FRAME void share_out(long self) {
    for (long other = 0; other < count; other++)
        blocks[other * count + self] = malloc(16);
}

/* Each round, a thread hands its turn to another neighbour. */
static void pass_turns(long self) {
    for (long round = 0; round < WAKES_PER_THREAD; round++) {
        sem_wait(&turns[self]);
        sem_post(&turns[(self + 1 + round) % count]);
    }
}

static void *trade(void *index) {
    long self = (long)index;
    share_out(self);
    pthread_barrier_wait(&everyone);
    for (long other = 0; other < count; other++)
        free(blocks[self * count + other]);
    pass_turns(self);
    return NULL;
}

static void *trade_in_pairs(void *unused) {
    blocks = calloc((size_t)(count * count), sizeof(*blocks));
    turns = calloc((size_t)count, sizeof(*turns));
    for (long i = 0; i < count; i++)
        sem_init(&turns[i], 0, 1);
    run_at_once(count, trade);
    return unused;
}

static void *reserve(void *unused) {
    size_t size = (size_t)count << 30;
    void **space = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (space == MAP_FAILED)
        exit(1);
    space[size / sizeof(*space) / 2 + 12345] = malloc(100);
    return unused;
}

static void fill_table(void) {
    uint64_t buckets = (uint64_t)count / 8 + 1, random = 1;
    blocks = calloc(buckets, sizeof(*blocks));
    for (long i = 0; i < count / 2; i++) {
        void **entry = malloc(3 * sizeof(void *)), **value = malloc(3 * sizeof(void *));
        random = random * UINT64_C(6364136223846793005) + 1;
        void **bucket = &blocks[(random >> 32) % buckets];
        value[0] = blocks[(random >> 16) % buckets];
        entry[0] = *bucket;
        entry[1] = value;
        *bucket = entry;
    }
}

int main(int argc, char **argv) {
    count = argc == 3 ? number(argv[2]) : 0;
    if (count < 2)
        return fprintf(stderr, "usage: crowds burst|turns|pairs|table|reserve N\n"), 2;
    pthread_barrier_init(&everyone, NULL, (unsigned)count);
    if (strcmp(argv[1], "burst") == 0) {
        run_at_once(count, meet);
        time_threads(0, start_later_threads, LATER_THREADS);
    } else if (strcmp(argv[1], "turns") == 0) {
        time_threads(0, take_turns, count);
    } else if (strcmp(argv[1], "pairs") == 0) {
        time_threads(0, trade_in_pairs, count * count);
    } else if (strcmp(argv[1], "table") == 0) {
        fill_table();
    } else {
        time_threads(1, reserve, 1);
    }
}
