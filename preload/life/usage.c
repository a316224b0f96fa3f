#include "preload/life/usage.h"

#include "common/sys.h"
#include "preload/heap/peak.h"
#include "preload/leaks/scan.h"
#include "preload/life/gate.h"
#include "preload/life/settings.h"
#include "preload/state/host.h"
#include "preload/sys/areas.h"
#include "preload/sys/kernel_action.h"
#include "preload/sys/real.h"
#include "preload/sys/sanitizers.h"
#include "preload/sys/slow_path.h"

#include <malloc.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PATIENCE_S = 2,
    ARENA_BYTES = 64 << 20,      /* glibc aligns the heaps of its other arenas to this */
    LEAST_EXTRA_BYTES = 1 << 20, /* the analyzer puts less than this down to overhead, */
    LIVE_PER_LEAST_EXTRA = 16,   /* and less than this part of the heap */
    CHUNK_FLAGS = 7,
    KEY_TRIES = 4,
    BATCH_PAGES = 512,
};

REAL_DECLARE(malloc);
REAL_DECLARE(free);

/* Before glibc 2.33 the figures have 32 bits. */
static uint64_t read_handed_out_bytes(void) {
    if (host.read_allocator) {
        struct allocator_figures figures = host.read_allocator();
        return figures.mapped_bytes + figures.used_bytes;
    }
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    struct mallinfo figures = mallinfo(); // NOLINT(clang-diagnostic-deprecated-declarations)
    return (uint64_t)(unsigned)figures.hblkhd + (unsigned)figures.uordblks;
}

/* glibc marks a block in a thread's cache by a key in its second word, and clears that as it hands the block out. */
static uintptr_t find_cache_key(void) {
    for (int i = 0; i < KEY_TRIES; i++) { /* a malloc may fill the cache that the free then needs room in */
        volatile uintptr_t *block = REAL(malloc)(2 * sizeof(*block));
        if (!block)
            break;
        block[1] = 0;
        REAL(free)((void *)block);
        uintptr_t key = block[1];
        if (REAL(malloc)(2 * sizeof(*block)) == block && key && !block[1])
            return key;
    }
    return 0;
}

struct cached {
    uintptr_t key;
    uint64_t bytes;
};

/* A chunk's second word is its size, and its block starts at the third. */
static void search_page(struct cached *cached, struct range page, struct range area) {
    for (const uintptr_t *block = (const uintptr_t *)MAX(page.start, area.start + 2 * sizeof(*block));
         (uintptr_t)block < page.end; block += 2)
        if (block[1] == cached->key && block[-1] < area.end - (uintptr_t)(block - 2))
            cached->bytes += block[-1] & ~(uintptr_t)CHUNK_FLAGS;
}

/* Only pages in RAM are read. The copy's faults on the others would pass for those of a child that left no profile. */
static bool add_cached(const struct area *area, void *context) {
    uintptr_t page_bytes = getauxval(AT_PAGESZ);
    unsigned char pages[BATCH_PAGES] = {0};
    bool is_arena = area->backing == AREA_ANONYMOUS && area->range.start % ARENA_BYTES == 0;
    if (!area->writable || area->shared || !(is_arena || area->backing == AREA_BREAK))
        return true;
    for (uintptr_t at = area->range.start; at < area->range.end;) {
        size_t size = MIN(area->range.end - at, sizeof(pages) * page_bytes);
        if (SYS(mincore, at, size, pages) != 0)
            break;
        for (size_t i = 0; i < size / page_bytes; i++, at += page_bytes)
            if (pages[i] & 1)
                search_page(context, (struct range){at, at + page_bytes}, area->range);
    }
    return true;
}

/* mallinfo counts the freed blocks in threads' caches as in use, and how many those hold is a tunable. */
static void read_in_use_bytes(uint64_t live_bytes, uint64_t *bytes) {
    STORE(*bytes, read_handed_out_bytes());
    if (*bytes < live_bytes + MAX(live_bytes / LIVE_PER_LEAST_EXTRA, (uint64_t)LEAST_EXTRA_BYTES))
        return;
    struct cached cached = {.key = find_cache_key()};
    if (cached.key && areas_visit(add_cached, &cached) == 0)
        *bytes -= MIN(cached.bytes, *bytes);
}

static bool are_all_at_rest(void) {
    GATE_SCOPE(GATE_HEAP);
    if (thread)
        peak_rest(thread);
    return thread && !LOAD(ledger.header->peak.active_threads);
}

/* mallinfo takes the arenas' locks and follows every free block, so after a write to freed memory or in a signal
 * handler it may crash or hang. That befalls only a copy of the process, which sends no SIGCHLD and leaves no core. */
static uint64_t ask_in_copy(uint64_t live_bytes) {
    SLOW_PATH_SCOPE();
    long shared = SYS(mmap, NULL, sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1);
    if (shared < 0)
        return 0;
    long pid = SYS(clone, 0);
    if (pid == 0) {
        uint64_t alarm_set = UINT64_C(1) << (SIGALRM - 1);
        SYS(prctl, PR_SET_DUMPABLE, 0);
        SYS(close, STDERR_FILENO); /* glibc complains before it aborts */
        SYS(rt_sigaction, SIGABRT, &(struct kernel_action){0}, NULL, sizeof(alarm_set));
        SYS(rt_sigaction, SIGALRM, &(struct kernel_action){0}, NULL, sizeof(alarm_set));
        SYS(rt_sigprocmask, SIG_UNBLOCK, &alarm_set, NULL, sizeof(alarm_set));
        if (SYS(setitimer, ITIMER_REAL, &(struct itimerval){.it_value.tv_sec = PATIENCE_S}) == 0)
            read_in_use_bytes(live_bytes, (uint64_t *)shared);
        SYS(exit_group, 0);
    }
    if (pid > 0)
        SYS(wait4, pid, NULL, __WCLONE);
    uint64_t bytes = LOAD(*(uint64_t *)shared);
    SYS(munmap, shared, sizeof(uint64_t));
    return bytes;
}

void usage_ask_allocator(void) {
    const struct ledger_peak *peak = &ledger.header->peak;
    if (process.foreign_allocator || process.sparse || host.own_malloc || local.in_allocator || !are_all_at_rest())
        return;
    int64_t live_bytes = LOAD(peak->live_bytes);
    uint64_t bytes = ask_in_copy((uint64_t)live_bytes);
    if (are_all_at_rest() && LOAD(peak->live_bytes) == live_bytes && bytes > (uint64_t)live_bytes)
        ledger.header->usage.allocator_extra_bytes = bytes - (uint64_t)live_bytes;
}

/* A large table that is never used would else explain as much memory that is unseen. */
static uint64_t count_untouched_bytes(struct range range, uint64_t page_bytes) {
    struct range pages = {ROUND_UP(range.start, page_bytes), range.end / page_bytes * page_bytes};
    return pages.end < pages.start + (1 << 20) ? 0 : pages.end - pages.start - arena_count_resident_bytes(pages);
}

void usage_ask_kernel(void) {
    struct ledger_usage *usage = &ledger.header->usage;
    struct scan_usage scans = scan_reaped_usage();
    struct rusage own = {0};
    struct rusage children = {0};
    SYS(getrusage, RUSAGE_SELF, &own);
    if (settings.children)
        SYS(getrusage, RUSAGE_CHILDREN, &children);
    usage->faults = (uint64_t)(own.ru_minflt + own.ru_majflt);
    usage->rss_bytes = (uint64_t)own.ru_maxrss * 1024;
    usage->child_faults = (uint64_t)MAX(children.ru_minflt + children.ru_majflt - scans.faults, 0);
    usage->child_rss_bytes = children.ru_maxrss > scans.rss_kib ? (uint64_t)children.ru_maxrss * 1024 : 0;
    usage->has_sanitizer = sanitizer_print_stack != NULL;
    usage->page_bytes = getauxval(AT_PAGESZ);
    usage->static_bytes = host.static_bytes - count_untouched_bytes(host.largest_segment, usage->page_bytes);
}
