/* Requests for memory that fail. */
#include "cases.h"

#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define TOO_MUCH opaque((size_t)1 << 47)
#define PLAIN (MAP_PRIVATE | MAP_ANONYMOUS)

enum { WRITABLE = PROT_READ | PROT_WRITE, PAGE = 1 << 16 };

FRAME void ask(const char *call) {
    void *block = keep(malloc(100)), *page = mmap(NULL, PAGE, WRITABLE, PLAIN, -1, 0);
    char *end = sbrk(0);
    errno = 0;
#define TRY(name, fails)                                                                                               \
    if (strcmp(call, name) == 0)                                                                                       \
    CHECK(fails)
    TRY("malloc", !keep(malloc(TOO_MUCH)));
    TRY("calloc", !keep(calloc(2, TOO_MUCH / 2)));
    TRY("realloc", !keep(realloc(block, TOO_MUCH)));
    TRY("aligned_alloc", !keep(aligned_alloc(64, TOO_MUCH)));
    TRY("posix_memalign", (errno = posix_memalign(&block, 64, TOO_MUCH)));
    TRY("mmap", mmap(NULL, TOO_MUCH, WRITABLE, PLAIN, -1, 0) == MAP_FAILED);
    TRY("mremap", mremap(page, PAGE, TOO_MUCH / 2, MREMAP_MAYMOVE) == MAP_FAILED);
    TRY("sbrk", (intptr_t)sbrk((intptr_t)TOO_MUCH) == -1);
    TRY("brk", brk(end + TOO_MUCH) == -1);
    CHECK(errno == ENOMEM);
}

FRAME void one(void) {
    ask(arguments[2]);
}

FRAME void overflow(void) {
    CHECK(!keep(reallocarray(NULL, TOO_MUCH, TOO_MUCH)));
}

/* As runtimes do when they start. Then it ends with the status that it is given. */
FRAME void probes(void) {
    CHECK(mmap(NULL, TOO_MUCH, PROT_NONE, PLAIN, -1, 0) == MAP_FAILED);
    char *pages = mmap(NULL, 2 * PAGE, WRITABLE, PLAIN, -1, 0);
    CHECK(mremap(pages, PAGE, 2 * PAGE, 0) == MAP_FAILED && errno == ENOMEM);
    CHECK(mremap(pages, PAGE, 2 * PAGE, MREMAP_MAYMOVE) != MAP_FAILED);
    void *block;
    CHECK(posix_memalign(&block, 3, 100) == EINVAL && !keep(realloc(keep(malloc(1)), opaque(0))));
    exit((int)number_argument(0));
}

FRAME void halving(void) {
    for (size_t size = TOO_MUCH; mmap(NULL, size, WRITABLE, PLAIN, -1, 0) == MAP_FAILED;)
        size >>= 16;
}

FRAME void reservation(void) {
    CHECK(mmap(NULL, TOO_MUCH, PROT_NONE, PLAIN, -1, 0) == MAP_FAILED);
    exit((int)number_argument(0));
}

/* With nothing left for the library either. */
FRAME void exhaustion(void) {
    char pages[32];
    CHECK(fgets(pages, sizeof(pages), fopen("/proc/self/statm", "r")) != NULL);
    rlim_t bytes = (rlim_t)(strtol(pages, NULL, 10) * getpagesize()) + (8 << 20);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}) == 0);
    while (keep(malloc(1000)))
        continue;
    raise(SIGKILL);
}

FRAME void killed(void) {
    keep(memset(keep(malloc(20 << 20)), 1, 20 << 20));
    raise(SIGKILL);
}

/* The child goes on once the parent has gone, which closes the pipe. */
FRAME void helper(void) {
    int ends[2];
    CHECK(pipe(ends) == 0);
    if (fork() != 0)
        return;
    close(ends[1]);
    CHECK(read(ends[0], ends, 1) == 0);
    free(keep(malloc(20 << 20)));
}

MAIN(CASE(one), CASE(overflow), CASE(probes), CASE(halving), CASE(reservation), CASE(exhaustion), CASE(killed),
     CASE(helper))
