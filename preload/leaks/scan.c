#include "preload/leaks/scan.h"

#include "common/files.h"
#include "common/private_fds.h"
#include "common/sys.h"
#include "common/text.h"
#include "preload/heap/heap.h"
#include "preload/leaks/lost.h"
#include "preload/leaks/own_suppressions.h"
#include "preload/leaks/places.h"
#include "preload/leaks/records.h"
#include "preload/leaks/roots.h"
#include "preload/leaks/stop.h"
#include "preload/memory/census.h"
#include "preload/memory/resident.h"
#include "preload/state/epoch.h"
#include "preload/state/host.h"
#include "preload/state/thread.h"
#include "preload/sys/clock.h"
#include "preload/sys/real.h"
#include "preload/sys/self.h"
#include "preload/sys/slow_path.h"
#include "preload/unwind/code.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unwind.h>

enum { STACK_BYTES = 128 << 10, MAX_FRAMES_TO_EXIT = 12 };

REAL_DECLARE(exit);

struct scan {
    struct last_frame last;
    struct caller caller;
    void (*finish)(void *); /* NULL for a process that goes on */
    void *argument;
    enum ledger_scan outcome;
    unsigned frames_seen;
    bool past_exit;
};

static WIPED char *scan_stack;

/* Whether the program may have blocks or mappings that are not on record. */
static bool needs_wide_scan(void) {
    const struct ledger_header *header = ledger.header;
    return header->forked_from[0] || ledger_has_window(header) || process.was_paused || header->lost[LOST_HEAP] ||
           header->lost[LOST_MAPPINGS] || header->lost[LOST_STACKS] || local.in_allocator ||
           local.gate == THREAD_BUSY || !(header->settings.events & (EVENT_MMAP | EVENT_LEAKS));
}

static bool wants_retention(const struct scan *scan) {
    return !scan->finish || ledger.header->settings.events & EVENT_RETENTION;
}

static void search(struct scan *scan, uint32_t array_frame) {
    struct graph graph = {.array_frame = array_frame};
    struct retention retention;
    records_begin(!scan->finish);
    int error = space_init(&graph.space);
    if (error) {
        scan->outcome = error == -ENOMEM ? SCAN_NO_MEMORY : SCAN_NO_PROC;
        return;
    }
    bool wide = needs_wide_scan();
    ledger.header->leak_scan_wide = wide;
    graph.space.shared_reading = scan->finish ? SHARED_IF_MAPPED : SHARED_IF_IN_RAM;
    graph.retention = wants_retention(scan) ? &retention : NULL;
    bool has_room = nodes_init(&graph.nodes, &graph.space) && lost_mappings_init(&graph.mappings) &&
                    (!graph.retention || retention_init(&retention, &graph.nodes));
    scan->outcome = has_room ? roots_reach(&graph, scan->finish ? &scan->last : NULL, wide) : SCAN_NO_MEMORY;
    if (scan->outcome == SCAN_DONE && !(lost_record(&graph) && lost_mappings_record(&graph.mappings, &graph.space)))
        scan->outcome = SCAN_NO_MEMORY;
    if (scan->outcome == SCAN_DONE && wants_retention(scan) && !retention_record(&retention, &graph.nodes))
        scan->outcome = SCAN_NO_MEMORY;
    ledger.header->usage.unread_bytes = graph.space.unread_bytes;
    space_deinit(&graph.space);
}

/* While the copy has a file open, the program's close neither ends a connection nor frees a lock or a port. */
static void close_descriptor(const char *name, void *folder_fd) {
    long fd = (long)text_read_number(&name, 10);
    if (fd != *(const long *)folder_fd)
        SYS(close, fd);
}

static void offer_to_oom_killer(void) {
    static const char highest[] = "1000";
    long fd = SYS(openat, AT_FDCWD, "/proc/self/oom_score_adj", O_WRONLY);
    SYS(write, fd, highest, sizeof(highest) - 1);
    SYS(close, fd);
}

static void advise_all(int advice) {
    arena_advise(advice);
    SYS(madvise, wiped_start, wiped_end - wiped_start, advice);
}

/* The others then need to stand still only while the kernel copies the page tables, and the copy closes its
 * descriptors. The copy sends no SIGCHLD. */
static void search_in_copy(struct scan *scan, uint32_t array_frame) {
    enum { SPARE_CELLS = 16384 };
    struct ledger_resident resident = ledger.header->resident;
    struct ledger_census *census = census_reserve();
    uint32_t site_rows = 0; /* some of a site's blocks may be lost, and some kept */
    LEDGER_EACH (&ledger, RECORD_SITE, const struct ledger_site, site)
        site_rows += 2;
    records_reserve(SPARE_CELLS + MIN(MAX(ledger.header->stack_count, site_rows), 16U * SPARE_CELLS));
    advise_all(MADV_KEEPONFORK);
    ledger.header->scan_is_apart = false;
    long pid = SYS(clone, 0);
    if (pid) {
        advise_all(MADV_WIPEONFORK);
        STORE(ledger.header->scan_pid, (int32_t)MAX(pid, 0));
        scan->outcome = pid > 0 ? SCAN_BUSY : SCAN_NO_MEMORY;
        if (pid > 0)
            SYS(futex, &ledger.header->scan_is_apart, FUTEX_WAIT, false, &(struct timespec){.tv_sec = 2});
        return;
    }
    long folder_fd = SYS(openat, AT_FDCWD, "/proc/self/fd", O_RDONLY | O_DIRECTORY);
    if (folder_fd >= 0)
        files_list((int)folder_fd, close_descriptor, &folder_fd);
    STORE(ledger.header->scan_is_apart, true);
    SYS(futex, &ledger.header->scan_is_apart, FUTEX_WAKE, 1);
    offer_to_oom_killer();
    census_take_thoroughly(census, &resident);
    search(scan, array_frame);
    STORE(ledger.header->leak_scan, scan->outcome);
    SYS(exit_group, 0);
}

static long search_here(void *argument) {
    struct scan *scan = argument;
    search(scan, code_label(heap_array_label));
    return scan->outcome == SCAN_NO_PROC ? -EMFILE : 0; /* which may be the cause */
}

static void prepare_and_search(struct scan *scan) {
    SLOW_PATH_SCOPE();
    uint32_t array_frame = code_label(heap_array_label);
    resident_read(false); /* before the scan's own memory hides a peak */
    if (wants_retention(scan)) {
        roots_note_modules();
        places_note_threads(scan->finish ? &scan->caller : NULL);
    }
    own_suppressions_record();
    ledger_view();
    if (!scan->finish)
        search_in_copy(scan, array_frame);
    else if (private_fds_insist(search_here, scan) == PRIVATE_FDS_REFUSED)
        scan->outcome = SCAN_SANDBOX;
}

static WIPED struct scan_usage reaped;

/* The program may have waited for it, and the pid be another's by now. What it used is not the program's. */
void scan_reap(void) {
    int32_t pid = __atomic_exchange_n(&ledger.header->scan_pid, 0, __ATOMIC_ACQ_REL);
    struct rusage usage = {0};
    long result = pid > 0 ? SYS(wait4, pid, NULL, __WCLONE | WNOHANG, &usage) : -ECHILD;
    if (!result && SYS(tgkill, pid, pid, SIGKILL) == 0)
        result = SYS(wait4, pid, NULL, __WCLONE, &usage);
    if (result > 0) {
        reaped.faults += usage.ru_minflt + usage.ru_majflt;
        reaped.rss_kib = MAX(reaped.rss_kib, usage.ru_maxrss);
    }
}

struct scan_usage scan_reaped_usage(void) {
    return reaped;
}

static void stop_and_search(void *argument) {
    struct scan *scan = argument;
    struct ledger_header *header = ledger.header;
    scan_reap();
    STORE(header->leak_scan, SCAN_NOT_BEGUN);
    STORE(header->scan_ns, 0);
    epoch_update_gates(false); /* so that every allocation sees process.scanning */
    scan->outcome = stop_others();
    if (scan->outcome == SCAN_DONE)
        prepare_and_search(scan);
    STORE(header->leak_scan, scan->outcome);
    scan->finish(scan->argument);
    stop_release();
}

static _Unwind_Reason_Code find_caller_of_exit(struct _Unwind_Context *context, void *argument) {
    static const int kept[CPU_KEPT_REGISTER_COUNT] = {CPU_KEPT_REGISTERS};
    struct scan *scan = argument;
    if (!scan->past_exit) {
        scan->past_exit = _Unwind_GetRegionStart(context) == (uintptr_t)REAL(exit);
        return ++scan->frames_seen < MAX_FRAMES_TO_EXIT ? _URC_NO_REASON : _URC_END_OF_STACK;
    }
    scan->last.sp = _Unwind_GetCFA(context);
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        scan->last.registers[i] = _Unwind_GetGR(context, kept[i]);
    return _URC_END_OF_STACK;
}

/* The stack is read from this frame on, so the caller's saved registers are part of it. */
static OUT_OF_LINE void scan_from_here(struct scan *scan, bool in_exit) {
    scan->caller = *CALLER(NULL);
    scan->last.sp = (uintptr_t)__builtin_frame_address(0);
    /* The frames of exit lie over dead ones, whose pointers show through their gaps and would hide leaks. */
    if (in_exit)
        _Unwind_Backtrace(find_caller_of_exit, scan);
    /* A second thread that exits waits here, and is stopped like any other. */
    uint64_t mask = 0;
    for (uint64_t all = UINT64_MAX;; stop_await_scan()) {
        uint32_t idle = 0;
        SYS(rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof(mask));
        if (SWAP_IF(process.scanning, idle, 1))
            break;
        SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
    }
    if (!ledger.header->written && (!ledger.header->leak_scan || ledger.header->scan_ns))
        cpu_call_on_stack(scan, stop_and_search, scan_stack + STACK_BYTES);
    STORE(process.scanning, 0);
    SYS(futex, &process.scanning, FUTEX_WAKE_PRIVATE, INT_MAX);
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

static enum ledger_scan obstacle(void) {
    if (host.own_malloc)
        return SCAN_OWN_MALLOC;
    return process.sparse ? SCAN_SAMPLED : SCAN_NO_MEMORY;
}

static bool has_stack(void) {
    SLOW_PATH_SCOPE();
    return !host.own_malloc && !process.sparse && (scan_stack = scan_stack ?: arena_allocate(STACK_BYTES));
}

void scan_leaks(bool in_exit, void (*finish)(void *), void *argument) {
    __builtin_unwind_init();
    struct scan scan = {.finish = finish, .argument = argument};
    if (has_stack()) {
        scan_from_here(&scan, in_exit);
    } else {
        ledger.header->scan_ns = 0;
        ledger.header->leak_scan = obstacle();
    }
    finish(argument);
    BARRIER(); /* no tail call */
}

static void search_while_stopped(void *argument) {
    struct scan *scan = argument;
    prepare_and_search(scan);
    if (scan->outcome != SCAN_BUSY)
        STORE(ledger.header->leak_scan, scan->outcome);
}

bool scan_running(struct stopped *threads, uint64_t stopped_ns) {
    struct ledger_header *header = ledger.header;
    uint64_t start_ns = clock_now_ns();
    if (!process.recording || LOAD(process.scanning) || header->written)
        return false;
    scan_reap();
    bool is_possible = has_stack();
    STORE(header->leak_scan, is_possible ? SCAN_BUSY : obstacle());
    STORE(header->scan_ns, start_ns);
    stop_use_stopped(threads);
    if (is_possible)
        cpu_call_on_stack(&(struct scan){0}, search_while_stopped, scan_stack + STACK_BYTES);
    stop_use_stopped(NULL);
    header->scan_pause_ns = stopped_ns + clock_now_ns() - start_ns;
    return true;
}
