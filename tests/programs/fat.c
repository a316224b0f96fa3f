/* Programs whose resident size has one known cause each. */
#include "filled.h"
#include "sleepers.h"

#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>

enum { RW = PROT_READ | PROT_WRITE, PAIRS = 40000 };

static long private_kib(void) {
    char text[4096] = "";
    int fd = open("/proc/self/status", O_RDONLY);
    CHECK(read(fd, text, sizeof(text) - 1) > 0 && close(fd) == 0);
    return strtol(strstr(text, "RssAnon:") + strlen("RssAnon:"), NULL, 10);
}

/* Prints what the kernel says of it. */
static void plateau(void) {
    usleep(75000);
    printf("%lld %ld\n", (long long)clock_ns(CLOCK_MONOTONIC), private_kib());
    usleep(75000);
}

FRAME void by_sbrk(void) {
    memset(sbrk(16L * MIB), 1, 16L * MIB);
}

FRAME void by_sysv(void) {
    int id = shmget(IPC_PRIVATE, 20L * MIB, 0600);
    memset(shmat(id, NULL, 0), 1, 20L * MIB);
    CHECK(shmctl(id, IPC_RMID, NULL) == 0);
}

FRAME void by_memfd(void) {
    int fd = memfd_create("cache", 0);
    CHECK(ftruncate(fd, 24L * MIB) == 0);
    memset(mmap(NULL, 24L * MIB, RW, MAP_SHARED, fd, 0), 1, 24L * MIB);
}

FRAME void by_dev_zero(void) {
    memset(mmap(NULL, 28L * MIB, RW, MAP_PRIVATE, open("/dev/zero", O_RDWR), 0), 1, 28L * MIB);
}

FRAME void reserve(void) {
    keep(mmap(NULL, 1024L * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

FRAME void other_ways(void) {
    by_sbrk();
    by_sysv();
    by_memfd();
    by_dev_zero();
    reserve();
}

FRAME void *set_aside(void) {
    return keep(malloc(512L * MIB));
}

FRAME void load_rows(int count, size_t size) {
    for (int i = 0; i < count; i++)
        filled(size);
}

FRAME void untouched_block(void) {
    set_aside();
    load_rows(24, MIB);
}

/* As V8 does in one run of 64. glibc then goes on in mappings of its own. */
FRAME void blocked_break(void) {
    load_rows(1, 2000);
    void *end = sbrk(0);
    CHECK(mmap(end, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == end);
    load_rows(PAIRS, 2000);
    CHECK(sbrk(0) == end && munmap(end, MIB) == 0);
}

static char table[12 * MIB];

FRAME void *go_deep(void *tid) {
    char frame[4 * MIB];
    memset(keep(frame), 1, sizeof(frame));
    announce(tid);
    pause();
    return NULL;
}

/* 30 MiB of heap, 12 of globals, 8 of stacks and 16 of mappings. */
FRAME void every_part(void) {
    memset(keep(table), 1, sizeof(table));
    for (int i = 0, tid = 0; i < 2; i++) {
        start(go_deep, &tid);
        await_sleep(&tid);
    }
    memset(mmap(NULL, 16L * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 16L * MIB);
    load_rows(10 * MIB / 40, 40);
    load_rows(20, MIB);
    usleep(300000);
}

/* No call tells of the first two steps, and the last comes just before a sleep. */
FRAME void plateaus(void) {
    char *pages = mmap(NULL, 64L * MIB, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 1; i <= 4; i++) {
        memset(pages, 1, 16L * MIB * i);
        plateau();
    }
    CHECK(madvise(pages, 40L * MIB, MADV_DONTNEED) == 0);
    plateau();
    void *block = filled(48L * MIB);
    plateau();
    free(block);
    plateau();
}

static void *messages[PAIRS], *ids[PAIRS];

FRAME void *remember_id(void) {
    return keep(filled(24));
}

FRAME void *written_block(void) {
    return memset(keep(malloc(64 << 10)), 1, 64 << 10);
}

FRAME void *reserved_block(void) {
    return keep(malloc(64 << 10));
}

FRAME void side_by_side(void) {
    static void *volatile blocks[1500];
    CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    for (size_t i = 0; i < COUNT(blocks); i++)
        blocks[i] = i % 3 ? reserved_block() : written_block();
}

FRAME const volatile char *only_read(size_t size) {
    return keep(number_argument(0) ? calloc(size, 1) : mmap(NULL, size, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

FRAME void zero_pages(void) {
    const volatile char *zeros = only_read(128L * MIB);
    for (size_t at = 0; at < 128L * MIB; at += 4096)
        CHECK(!zeros[at]);
    memset(keep(malloc(16L * MIB)), 1, 16L * MIB);
}

/* Too many for one step. It goes on until its input ends. */
FRAME void many_mappings(void) {
    static char *mappings[5000];
    for (size_t i = 0; i < COUNT(mappings); i++) {
        mappings[i] = mmap(NULL, 4L * 4096, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        CHECK(mprotect(mappings[i] + 3L * 4096, 4096, PROT_NONE) == 0);
    }
    for (size_t i = 0; i < COUNT(mappings); i++)
        memset(mappings[i], 1, 2L * 4096);
    puts("ready");
    while (!poll(&(struct pollfd){0, POLLIN, 0}, 1, 5))
        continue;
}

/* With an argument of 1 it is cured: the ids are allocated first. */
FRAME void pinned(void) {
    for (int i = 0; i < PAIRS && number_argument(0); i++)
        ids[i] = remember_id();
    for (int i = 0; i < PAIRS; i++) {
        messages[i] = read_message(2000);
        ids[i] = ids[i] ?: remember_id();
    }
    for (int i = 0; i < PAIRS; i++)
        free(messages[i]);
    malloc_trim(0);
    plateau();
}

/* One late block keeps glibc from giving back the rest. With an argument of 1 it is cured. */
FRAME void untrimmed(void) {
    for (int i = 0; i < PAIRS; i++)
        messages[i] = read_message(2000);
    ids[0] = read_message(2000);
    for (int i = 0; i < PAIRS; i++)
        free(messages[i]);
    if (number_argument(0))
        malloc_trim(0);
    plateau();
}

static sem_t turn_over;

FRAME void *take_turn(void *unused) {
    for (int i = 0; i < PAIRS / 4; i++)
        messages[i] = read_message(2000);
    read_message(2000);
    for (int i = 0; i < PAIRS / 4; i++)
        free(messages[i]);
    sem_post(&turn_over);
    pause();
    return unused;
}

FRAME void arenas(void) {
    for (int i = 0; i < 5; i++) {
        start(take_turn, NULL);
        sem_wait(&turn_over);
    }
    plateau();
}

FRAME void frees_at_exit(void) {
    for (int i = 0; i < PAIRS; i++)
        messages[i] = read_message(2000);
    ids[0] = read_message(2000);
    burn_ms(300);
    for (int i = 0; i < PAIRS; i++)
        free(messages[i]);
}

FRAME void loads_early(void) {
    load_rows(PAIRS, 2000);
    usleep(1500000);
    load_rows(10, 2000);
}

FRAME void *log_request(void) {
    return keep(filled(40000));
}

FRAME void cache_and_log(void) {
    messages[0] = read_message(400000);
    ids[0] = log_request();
}

MAIN(CASE(other_ways), CASE(untouched_block), CASE(blocked_break), CASE(every_part), CASE(plateaus), CASE(side_by_side),
     CASE(zero_pages), CASE(many_mappings), CASE(pinned), CASE(untrimmed), CASE(arenas), CASE(frees_at_exit),
     CASE(loads_early), CASE(cache_and_log))
