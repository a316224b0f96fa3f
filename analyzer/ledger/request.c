#include "analyzer/ledger/request.h"

#include "analyzer/base/array.h"
#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"
#include "analyzer/ledger/snapshot.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    FIRST_STEP_US = 2000,
    LAST_STEP_US = 100000,
    RETRY_US = 400000,
    REAP_US = 2000000,
    ANSWER_US = 10000000,
    SCAN_US = 60000000, /* and a microsecond for every few bytes of the heap */
    BYTES_PER_US = 8,
};

/* How little a thread minds a signal. glibc goes back to some waits and the library repeats the others, but a timeout
 * then starts afresh, and a write would come back short. */
static int calmness(const struct snapshot *snapshot, uint64_t inner_tid) {
    uint32_t kind = WAIT_NONE;
    LEDGER_EACH (&snapshot->view, RECORD_THREAD, const struct ledger_thread, thread)
        if ((uint64_t)thread->tid == inner_tid && !thread->end_ns)
            kind = ledger_current_wait(thread).kind;
    if (kind == WAIT_CONDITION || kind == WAIT_JOIN || kind == WAIT_BARRIER || ledger_wait_is_lock(kind))
        return 5;
    if (kind == WAIT_SLEEP || kind == WAIT_ACCEPT || kind == WAIT_CHILD || kind == WAIT_SIGNAL)
        return 4;
    if (kind == WAIT_POLL || kind == WAIT_READ)
        return 3;
    return kind == WAIT_WRITE ? -1 : kind == WAIT_NONE;
}

/* 0 if none has the library's handler ready: without it the signal would kill. */
static int choose_thread(const struct snapshot *snapshot, int pid) {
    g_autoptr(GArray) tids = proc_list_threads(pid);
    int chosen = 0, best = -1;
    ARRAY_EACH (const int, tids, tid) {
        g_autofree char *status = proc_read(pid, *tid, "status", NULL);
        int own = calmness(snapshot, proc_status_number(status, "NSpid", 10) ?: (uint64_t)*tid);
        uint64_t ready = proc_status_number(status, "SigCgt", 16) & ~proc_status_number(status, "SigBlk", 16) &
                         ~proc_status_number(status, "SigPnd", 16);
        if (own > best && ready >> (LEDGER_REQUEST_SIGNAL - 1) & 1) {
            best = own;
            chosen = *tid;
        }
    }
    return chosen;
}

/* Returns an errno. */
static int send_request(const struct snapshot *snapshot, int pid, int request) {
    siginfo_t info = {.si_signo = LEDGER_REQUEST_SIGNAL, .si_code = SI_QUEUE};
    info.si_value.sival_int = request;
    int tid = choose_thread(snapshot, pid);
    return tid && syscall(SYS_rt_tgsigqueueinfo, pid, tid, LEDGER_REQUEST_SIGNAL, &info) != 0 && errno != ESRCH ? errno
                                                                                                                : 0;
}

/* Only the process can wait for its copy. */
static void reap(int pid) {
    for (gulong step_us = FIRST_STEP_US; step_us < REAP_US; step_us *= 2) {
        g_usleep(step_us);
        g_autoptr(Snapshot) snapshot = snapshot_of_process(pid, NULL);
        if (!snapshot || !snapshot->view.header->scan_pid || send_request(snapshot, pid, LEDGER_REQUEST_REAP))
            return;
    }
}

/* A copy that is killed stores no outcome. In another pid namespace its pid means nothing here. */
static bool has_copy_ended(const struct ledger_header *header, int pid) {
    int copy = header->pid == pid ? header->scan_pid : 0;
    g_autofree char *status = copy > 0 ? proc_read(copy, copy, "status", NULL) : NULL;
    return status && proc_status_state(status) == 'Z';
}

bool request_scan(int pid, GError **error) {
    uint64_t asked_ns = snapshot_now_ns();
    int64_t start_us = g_get_monotonic_time();
    for (gulong step_us = FIRST_STEP_US;; step_us = MIN(2 * step_us, LAST_STEP_US)) {
        g_autoptr(Snapshot) snapshot = snapshot_of_process(pid, error);
        if (!snapshot)
            return false;
        const struct ledger_header *header = snapshot->view.header;
        if (header->attached)
            return error_set(error, "pid %d: --scan would cut its waits short; use analyzer attach --events +retention",
                             pid);
        int64_t waited_us = g_get_monotonic_time() - start_us;
        bool has_begun = header->scan_ns >= asked_ns;
        if (has_begun && header->leak_scan == SCAN_THREADS && waited_us < ANSWER_US / 2) {
            g_usleep(RETRY_US);
            asked_ns = snapshot_now_ns();
            continue;
        }
        if (has_begun && (header->leak_scan != SCAN_BUSY || has_copy_ended(header, pid) ||
                          waited_us > SCAN_US + MAX(header->peak.live_bytes, 0) / BYTES_PER_US)) {
            reap(pid);
            return true;
        }
        if (!has_begun && waited_us > ANSWER_US)
            return error_set(
                error, "pid %d: it did not answer --scan; it is stopped, blocked in a write, or no longer recording",
                pid);
        int failure = has_begun ? 0 : send_request(snapshot, pid, LEDGER_REQUEST_SCAN);
        if (failure)
            return error_set(error, "pid %d: --scan could not signal it: %s", pid, g_strerror(failure));
        g_usleep(step_us);
    }
}
