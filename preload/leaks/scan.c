#include "preload/leaks/scan.h"

#include "common/sys.h"
#include "preload/leaks/roots.h"
#include "preload/leaks/stop.h"
#include "preload/record/epoch.h"
#include "preload/record/heap.h"
#include "preload/record/host.h"
#include "preload/record/resident.h"
#include "preload/record/thread.h"
#include "preload/sys/cold.h"
#include "preload/sys/real.h"
#include "preload/unwind/code.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <stdlib.h>
#include <unwind.h>

enum { STACK_BYTES = 128 << 10, MAX_FRAMES_TO_EXIT = 12 };

REAL_DECLARE(exit);

struct scan {
    struct last_frame last;
    void (*finish)(void *);
    void *argument;
    enum ledger_scan outcome;
    struct map rows;
    unsigned frames_seen;
    bool past_exit;
};

static void count_lost(const struct node *lost, const struct node *root, void *context) {
    struct scan *scan = context;
    uint32_t root_stack = root ? ((const struct ledger_record *)ledger_at(root->site))->stack : 0;
    uint64_t key = (uint64_t)lost->site << 32 | root_stack;
    struct leaks_row *row = map_get(&scan->rows, key);
    if (!row) {
        struct ledger_record head = *(const struct ledger_record *)ledger_at(lost->site);
        head.kind = RECORD_LEAKS;
        uint32_t ref = ledger_add(head, sizeof(*row));
        if (!ref || !map_put(&scan->rows, key, row = ledger_at(ref))) {
            scan->outcome = SCAN_NO_MEMORY;
            return;
        }
        row->root = root_stack;
    }
    row->count++;
    row->bytes += lost->size;
}

/* Whether the program may have blocks or mappings that are not on record. */
static bool needs_wide_scan(void) {
    const struct ledger_header *header = ledger.header;
    return header->forked_from[0] || header->settings.delay_ns || header->settings.duration_ns || process.was_paused ||
           header->lost[LOST_HEAP] || header->lost[LOST_MAPPINGS] || header->lost[LOST_STACKS] || local.in_allocator ||
           local.gate == THREAD_BUSY;
}

static void search(struct scan *scan) {
    COLD_SCOPE();
    struct graph graph = {.array_frame = code_label(heap_array_label)};
    resident_read(false); /* before the scan's own memory hides a peak */
    LEDGER_EACH (ledger_view(), RECORD_LEAKS, struct leaks_row, row)
        row->count = row->bytes = 0; /* from before a daemon call that failed */
    int error = space_init(&graph.space);
    if (error) {
        scan->outcome = error == -ENOMEM ? SCAN_NO_MEMORY : SCAN_NO_PROC;
        return;
    }
    bool wide = needs_wide_scan();
    ledger.header->leak_scan_wide = wide;
    scan->outcome = nodes_init(&graph.nodes, &graph.space) ? roots_reach(&graph, &scan->last, wide) : SCAN_NO_MEMORY;
    if (scan->outcome == SCAN_DONE)
        graph_find_lost(&graph, count_lost, scan);
    ledger.header->usage.unread_bytes = graph.space.unread_bytes;
    space_deinit(&graph.space);
}

static void stop_and_search(void *argument) {
    struct scan *scan = argument;
    epoch_update_gates(false); /* so that every allocation sees process.scanning */
    scan->outcome = stop_others();
    if (scan->outcome == SCAN_DONE)
        search(scan);
    ledger.header->leak_scan = scan->outcome;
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
static OUT_OF_LINE void scan_from_here(struct scan *scan, bool in_exit, char *stack) {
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
    if (!ledger.header->leak_scan)
        cpu_call_on_stack(scan, stop_and_search, stack + STACK_BYTES);
    STORE(process.scanning, 0);
    SYS(futex, &process.scanning, FUTEX_WAKE_PRIVATE, INT_MAX);
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

static enum ledger_scan obstacle(void) {
    if (host.own_malloc)
        return SCAN_OWN_MALLOC;
    return process.sparse ? SCAN_SAMPLED : SCAN_NO_MEMORY;
}

void scan_leaks(bool in_exit, void (*finish)(void *), void *argument) {
    __builtin_unwind_init();
    struct scan scan = {.finish = finish, .argument = argument};
    char *stack = host.own_malloc || process.sparse ? NULL : arena_allocate(STACK_BYTES);
    if (stack)
        scan_from_here(&scan, in_exit, stack);
    else
        ledger.header->leak_scan = obstacle();
    finish(argument);
    BARRIER(); /* no tail call */
}
