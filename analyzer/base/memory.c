#include "analyzer/base/memory.h"

#include "analyzer/base/progress.h"
#include "analyzer/base/quantity.h"

#include <alloca.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum { STACK_BYTES = 1 << 20 };

static int exit_status = 2;
static MemoryGuard *newest;

static rlim_t limit_of(int resource) {
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(resource, &limit);
    return limit.rlim_cur;
}

void memory_exhausted(void) {
    rlim_t space = limit_of(RLIMIT_AS), data = limit_of(RLIMIT_DATA);
    progress_clear();
    for (MemoryGuard *guard; (guard = newest);) {
        newest = guard->outer;
        guard->run(guard->data);
    }
    if (MIN(space, data) == RLIM_INFINITY)
        fputs("analyzer: out of memory: the system has no more to give\n", stderr);
    else
        fprintf(stderr, "analyzer: out of memory: it needs more than the %s that `ulimit -%c` allows\n",
                BYTES_TEXT((int64_t)MIN(space, data)), space <= data ? 'v' : 'd');
    _exit(exit_status);
}

void memory_set_status(int status) {
    exit_status = status;
}

__attribute__((noinline)) void memory_reserve_stack(void) {
    if (limit_of(RLIMIT_AS) == RLIM_INFINITY)
        return;
    size_t bytes = MIN(STACK_BYTES, limit_of(RLIMIT_STACK) / 2);
    void *room = mmap(NULL, 2 * bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        memory_exhausted();
    munmap(room, 2 * bytes);
    *(volatile char *)alloca(bytes) = 0;
}

void memory_guard_init(MemoryGuard *guard, void (*run)(void *data), void *data) {
    *guard = (MemoryGuard){run, data, newest};
    newest = guard;
}

void memory_guard_deinit(MemoryGuard *guard) {
    newest = newest == guard ? guard->outer : newest;
}
