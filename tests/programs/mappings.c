/* Mappings whose sizes are known. They are multiples of 64 KiB, so that any page size will do. */
#include "cases.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define UNIT ((size_t)64 << 10)
#define READ_WRITE (PROT_READ | PROT_WRITE)

static char *map_at(void *address, size_t units, int protection, int flags) {
    char *mapped = mmap(address, units * UNIT, protection, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    CHECK(mapped != MAP_FAILED);
    return mapped;
}

FRAME char *first(size_t units) {
    return map_at(NULL, units, READ_WRITE, 0);
}

FRAME void second(char *address, size_t units) {
    map_at(address, units, READ_WRITE, MAP_FIXED);
}

FRAME char *move(char *old, size_t old_units, size_t units, int flags, char *target) {
    return mremap(old, old_units * UNIT, units * UNIT, flags, target);
}

FRAME void commit(char *address, size_t units, int protection) {
    CHECK(mprotect(address, units * UNIT, protection) == 0);
}

static void unmap(char *address, size_t units) {
    CHECK(munmap(address, units * UNIT) == 0);
}

static void partial(void) {
    char *base = first(16);
    unmap(base, 1);
    unmap(base + 15 * UNIT, 1);
    unmap(base + 4 * UNIT, 3);
    unmap(base + 3 * UNIT, 5);
}

static void fixed(void) {
    char *base = first(16);
    second(base + 2 * UNIT, 4);
    CHECK(mmap(base + 5 * UNIT, 2 * UNIT, PROT_READ, MAP_PRIVATE | MAP_FIXED, open(arguments[0], O_RDONLY), 0) !=
          MAP_FAILED);
}

static void moved(void) {
    char *base = first(16);
    CHECK(move(base + 2 * UNIT, 2, 40, MREMAP_MAYMOVE, NULL) != MAP_FAILED);
    CHECK(move(base + 8 * UNIT, 3, 1, 0, NULL) != MAP_FAILED);
    CHECK(move(base, 1, 2, MREMAP_MAYMOVE | MREMAP_FIXED, base + 14 * UNIT) != MAP_FAILED);
}

static void reserved(void) {
    char *base = map_at(NULL, 1 << 16, PROT_NONE, MAP_NORESERVE);
    commit(base, 8, READ_WRITE);
    commit(base + 2 * UNIT, 1, PROT_NONE);
    commit(base + 4 * UNIT, 2, PROT_READ);
    second(base + 100 * UNIT, 5);
    map_at(base + 100 * UNIT, 2, PROT_NONE, MAP_FIXED);
}

static void failing(void) {
    char *base = first(4);
    CHECK(munmap(base + 1, UNIT) == -1 && errno == EINVAL);
    CHECK(mprotect(base + 1, UNIT, PROT_NONE) == -1 && errno == EINVAL);
    CHECK(move(base, 1, 2, 0, NULL) == MAP_FAILED && errno == ENOMEM);
    CHECK(mmap(NULL, (size_t)1 << 62, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
    errno = EDOM;
    unmap(first(1), 1);
    CHECK(errno == EDOM);
}

FRAME void other_ways(void) {
    CHECK(mmap64(NULL, UNIT, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
    long raw = syscall(SYS_mmap, NULL, 4 * UNIT, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
    CHECK(syscall(SYS_munmap, raw, 2 * UNIT) == 0);
}

static void allocated(void) {
    for (int i = 0; i < 20; i++)
        keep(malloc(8 << 20));
    first(1);
}

static void *reuse(void *unused) {
    for (int i = 0; i < 3000; i++) {
        char *mapped = first(2);
        if (i % 100)
            unmap(move(mapped, 2, 3, MREMAP_MAYMOVE, NULL), 3);
    }
    return unused;
}

static void threads(void) {
    run_threads(4, reuse);
}

static void forked(void) {
    char *base = first(8);
    if (fork() == 0) {
        unmap(base, 4);
        second(base + 4 * UNIT, 1);
        _exit(0);
    }
    wait(NULL);
}

/* Prints how many units each of the two callers is left with. */
static void shuffled(void) {
    enum { UNITS = 4096, NOBODY = 0, SECOND, COMMIT };
    static char owners[UNITS];
    char *base = map_at(NULL, UNITS, PROT_NONE, 0);
    unsigned seed = 1;
    for (int i = 0; i < 20000; i++) {
        size_t units = 1 + (size_t)rand_r(&seed) % 9;
        size_t at = (size_t)rand_r(&seed) % (UNITS - units);
        char owner = (char)(rand_r(&seed) % 3);
        if (owner == SECOND)
            second(base + at * UNIT, units);
        else
            commit(base + at * UNIT, units, owner == COMMIT ? READ_WRITE : PROT_NONE);
        for (; units > 0; units--, at++)
            if (owner != COMMIT || owners[at] == NOBODY)
                owners[at] = owner;
    }
    int totals[3] = {0};
    for (size_t at = 0; at < UNITS; at++)
        totals[(int)owners[at]]++;
    printf("%d %d\n", totals[SECOND], totals[COMMIT]);
}

MAIN(CASE(partial), CASE(fixed), CASE(moved), CASE(reserved), CASE(failing), CASE(other_ways), CASE(allocated),
     CASE(threads), CASE(forked), CASE(shuffled))
