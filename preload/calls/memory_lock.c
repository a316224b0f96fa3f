/* The kernel refuses MCL_CURRENT if the whole address space is over RLIMIT_MEMLOCK, and ours alone is over the usual
 * 8 MiB. The program's mappings are then locked one by one. */
#include "preload/calls/memory_lock.h"

#include "common/sys.h"
#include "preload/sys/areas.h"
#include "preload/sys/ledger.h"
#include "preload/sys/private_fds.h"
#include "preload/sys/self.h"
#include "preload/sys/signal_stack.h"
#include "preload/sys/slow_path.h"

#include <sys/mman.h>
#include <sys/resource.h>

struct pass {
    int flags;
    int error;
    bool locks; /* else it only counts */
    uint64_t bytes;
};

static void visit_own(void (*visit)(struct range own, void *context), void *context) {
    size_t count;
    const struct range *regions = arena_regions(&count);
    for (size_t i = 0; i < count; i++)
        visit(regions[i], context);
    for (char *const *chunk = ledger.chunks; chunk < ledger.chunks + LEDGER_MAX_CHUNKS && *chunk; chunk++)
        visit((struct range){(uintptr_t)*chunk, (uintptr_t)*chunk + LEDGER_CHUNK_BYTES}, context);
    visit((struct range){(uintptr_t)self_start, (uintptr_t)wiped_end}, context);
    visit(signal_stack_region(), context);
}

static void unlock(struct range own, void *unused) {
    (void)unused;
    SYS(munlock, own.start, own.end - own.start);
}

struct cut {
    struct range rest;
    struct range lowest; /* of ours within it */
};

static void find_lowest(struct range own, void *context) {
    struct cut *cut = context;
    if (own.end > cut->rest.start && own.start < cut->lowest.start)
        cut->lowest = own;
}

/* The kernel may have joined one of the program's mappings with one of ours. */
static bool take_area(const struct area *area, void *context) {
    struct pass *pass = context;
    bool is_kernels = (intptr_t)area->range.start < 0; /* [vsyscall] */
    for (struct range rest = area->range; !is_kernels && rest.start < rest.end;) {
        struct cut cut = {rest, {rest.end, rest.end}};
        visit_own(find_lowest, &cut);
        size_t size = MAX(cut.lowest.start, rest.start) - rest.start;
        pass->bytes += size;
        if (pass->locks) /* like mlockall, it passes over pages that cannot be brought in */
            SYS(mlock2, rest.start, size, pass->flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
        rest.start = cut.lowest.end;
    }
    return true;
}

static long lock_the_programs(void *argument) {
    struct pass *pass = argument;
    struct rlimit limit = {0};
    SYS(prlimit64, 0, RLIMIT_MEMLOCK, NULL, &limit);
    int error = areas_visit(take_area, pass);
    if (error || pass->bytes > limit.rlim_cur)
        return error;
    if (!(pass->flags & MCL_FUTURE))
        SYS(munlockall); /* which alone ends an earlier MCL_FUTURE */
    visit_own(unlock, NULL);
    pass->locks = true;
    if (areas_visit(take_area, pass) == 0)
        pass->error = pass->flags & MCL_FUTURE ? (int)-SYS(mlockall, pass->flags & ~MCL_CURRENT) : 0;
    return 0;
}

static void follow_up(void *argument) {
    const struct pass *pass = argument;
    if (pass->error)
        private_fds_insist(lock_the_programs, argument);
    else
        visit_own(unlock, NULL); /* which would use up the limit as it grew */
}

int memory_lock_follow_up(int flags, int error) {
    struct pass pass = {.flags = flags, .error = error};
    if (flags & MCL_CURRENT && (!error || error == ENOMEM) && !private_fds_is_sandboxed())
        slow_path_run(follow_up, &pass);
    return pass.error;
}
