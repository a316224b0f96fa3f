/* Has a process that runs under libprof scan a copy of itself. */
#include "analyzer/attach/attach.h"
#include "analyzer/attach/keeper.h"
#include "analyzer/attach/obstacles.h"
#include "analyzer/attach/room.h"
#include "analyzer/attach/world.h"
#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"
#include "analyzer/ledger/snapshot.h"

enum {
    FIRST_STEP_NS = 1000000,
    LAST_STEP_NS = 100000000,
    EXECS_US = 5000000,
    SCAN_US = 60000000, /* and a microsecond for every few bytes of the heap */
    BYTES_PER_US = 8,
};

/* A copy that is killed stores no outcome. In another pid namespace its pid means nothing here. */
static bool has_copy_ended(const struct ledger_header *header, int pid) {
    int copy = header->pid == pid ? header->scan_pid : 0;
    g_autofree char *status = copy > 0 ? proc_read(copy, copy, "status", NULL) : NULL;
    return status && proc_status_state(status) == 'Z';
}

static bool await_outcome(const struct target *target, GError **error) {
    int64_t start_us = g_get_monotonic_time();
    for (uint64_t step_ns = FIRST_STEP_NS; !keeper_is_told_to_end(step_ns); step_ns = MIN(2 * step_ns, LAST_STEP_NS)) {
        g_autoptr(Snapshot) snapshot = snapshot_of_process(target->pid, NULL);
        const struct ledger_header *header = snapshot ? snapshot->view.header : NULL;
        if (!header || !header->scan_ns)
            return error_set(error, "it has ended, or has started another program");
        if (header->leak_scan != SCAN_BUSY || has_copy_ended(header, target->pid) ||
            g_get_monotonic_time() - start_us > SCAN_US + MAX(header->peak.live_bytes, 0) / BYTES_PER_US)
            return true;
    }
    return error_set(error, "the scan was interrupted");
}

/* Only the process can wait for its copy. Failing that, it does so at the next scan, or as it ends. */
static void reap(struct target *target) {
    g_auto(Borrowed) borrowed = {0};
    if (borrow_begin(&borrowed, target, ERRAND_LIBRARY, NULL))
        library_request(&borrowed, ATTACH_REAP, NULL, 0, 0);
}

/* Once the target's program is fixed, a ledger shows that the library has started in it. */
static bool check_ledger(const struct target *target, GError **error) {
    g_autoptr(Snapshot) snapshot = snapshot_of_process(target->pid, NULL);
    if (!snapshot || !target->serve)
        return error_set(error, "libprof is not recording in it, or it runs under an emulator");
    return room_check(target->pid, snapshot, error);
}

static bool scan(struct target *target, GError **error) {
    if (!obstacles_check(target, VISIT_SCAN, error) || !check_ledger(target, error) ||
        world_request(target, ATTACH_SCAN, error) != ATTACH_DONE)
        return false;
    bool is_done = await_outcome(target, error);
    reap(target);
    return is_done;
}

/* The answer is empty if it is done. */
static char *keep(const void *pid, GError **error) {
    struct target target;
    target_init(&target, *(const int *)pid);
    bool is_done = scan(&target, error);
    bool has_changed = target.has_changed || (target.stamp_address && !target_refresh(&target));
    target_deinit(&target);
    return has_changed && !keeper_is_told_to_end(0) ? g_strdup("again") : is_done ? g_strdup("") : NULL;
}

/* After an exec, a new keeper starts afresh, and the kernel has let go of every thread that the last one traced. */
bool attach_scan(int pid, GError **error) {
    for (int64_t end_us = g_get_monotonic_time() + EXECS_US;;) {
        g_autoptr(Snapshot) snapshot = snapshot_of_process(pid, error);
        if (!snapshot)
            return false;
        if (snapshot->view.header->attached)
            return error_set(error,
                             "pid %d: attach is recording it, and scans at its end if you give it --events "
                             "+retention",
                             pid);
        if (g_get_monotonic_time() > end_us)
            return error_set(error, "pid %d: it starts another program each time before the scan is over", pid);
        g_clear_pointer(&snapshot, snapshot_destroy);
        g_autofree char *answer = keeper_run(pid, keep, &pid, error);
        if (!answer || !*answer)
            return answer;
    }
}
