/* Prints the longest that one call of malloc, free or mmap took while a process grew and then served requests.
 * The thread's CPU clock leaves out the turns of the benchmark. The wall clock also shows waits for the kernel's locks.
 * It first forks so many children, which stay idle. */
#include "paths.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LEVELS = 20, PAGE_BYTES = 4096, BLOCK_BYTES = 1000, LARGE_BYTES = 64 << 10, BLOCKS = 4096, TURNS = 100 };

static clockid_t clock_id;
static double longest_s, last_s;
static void *volatile sink;

static double seconds(void) {
    struct timespec now;
    clock_gettime(clock_id, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void note_call(void) {
    double now_s = seconds();
    longest_s = now_s - last_s > longest_s ? now_s - last_s : longest_s;
    last_s = now_s;
}

static void *map(size_t bytes, int protection) {
    return mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void grow_heap(long count, size_t bytes) {
    for (long i = 0; i < count; i++, note_call())
        *(char *)(sink = malloc(bytes)) = 1;
}

/* They end when the descriptor is closed. */
static int fork_children(long count) {
    int ends[2];
    if (pipe(ends) != 0)
        exit(1);
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            close(ends[1]);
            _exit((int)read(ends[0], &(char){0}, 1));
        }
    }
    return ends[1];
}

int main(int argc, char **argv) {
    if (argc != 5)
        return fprintf(stderr, "usage: pauses {stacks N | mappings N | heap MIB} {cpu | wall} CHILDREN\n"), 2;
    long count = number(argv[2]);
    clock_id = strcmp(argv[3], "wall") == 0 ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
    int children_fd = fork_children(number(argv[4]));
    last_s = seconds();
    if (strcmp(argv[1], "stacks") == 0) {
        for (long path = 0; path < count; path++, note_call())
            descend(path, LEVELS);
        /* The heap's peak, and its peak with the mappings, now move again and again. */
        sink = map((size_t)LARGE_BYTES * 1024, PROT_READ | PROT_WRITE);
        grow_heap(BLOCKS, LARGE_BYTES);
    } else if (strcmp(argv[1], "mappings") == 0) {
        for (long i = 0; i < count; i++, note_call()) {
            *(char *)(sink = map((size_t)2 * PAGE_BYTES, PROT_READ | PROT_WRITE)) = 1;
            mprotect((char *)sink + PAGE_BYTES, PAGE_BYTES, PROT_NONE); /* so that neighbours do not merge */
        }
    } else {
        grow_heap((count << 20) / BLOCK_BYTES, BLOCK_BYTES);
    }
    static void *blocks[BLOCKS];
    for (int turn = 0; turn < TURNS; turn++) {
        for (int i = 0; i < BLOCKS; i++, note_call())
            blocks[i] = malloc(BLOCK_BYTES);
        for (int i = 0; i < BLOCKS; i++, note_call())
            free(blocks[i]);
    }
    close(children_fd);
    while (wait(NULL) > 0)
        continue;
    printf("longest %.9f\n", longest_s);
}
