#include "preload/life/finish.h"

#include "common/private_fds.h"
#include "common/task.h"
#include "common/writer/output.h"
#include "preload/leaks/scan.h"
#include "preload/leaks/stop.h"
#include "preload/life/gate.h"
#include "preload/life/image.h"
#include "preload/life/run.h"
#include "preload/life/shared_rules.h"
#include "preload/life/threads.h"
#include "preload/life/usage.h"
#include "preload/memory/forks.h"
#include "preload/memory/journal.h"
#include "preload/memory/suballocation.h"
#include "preload/memory/timeline.h"
#include "preload/state/epoch.h"
#include "preload/state/host.h"
#include "preload/state/unprofiled.h"
#include "preload/sys/clock.h"
#include "preload/sys/log.h"
#include "preload/sys/self.h"
#include "preload/sys/slow_path.h"
#include "preload/time/cpu_sampler.h"
#include "preload/time/history.h"
#include "preload/time/slices.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

/* A forked child that does no more than this before its exec is only on its way there. */
enum { IDLE_CHILD_BYTES = 1 << 20, IDLE_CHILD_CPU_NS = 50000000, IDLE_CHILD_BLOCKED_NS = 10000000 };

enum { PAUSE_NS = 1000000, MOST_PAUSES = 20 };

static WIPED struct {
    bool finished, is_final;
    bool dying; /* of a signal, which another thread must not get ahead of */
    char path[PATH_MAX];
} finish;

struct ending {
    enum ledger_ending kind;
    int code;
    bool may_fail;
    bool may_scan;
};

static uint64_t histogram_sum(uint32_t ref) {
    return ref ? ((const struct ledger_histogram *)ledger_at(ref))->sum : 0;
}

static bool is_idle_child(void) {
    const struct thread *thread = threads_first();
    if (unprofiled_any())
        return false;
    if (!ledger.header->forked_from[0] || !thread)
        return ledger.header->forked_from[0];
    const uint32_t *histograms = thread->entry->histograms;
    return thread->tallies.thread == 0 && !thread->next &&
           histogram_sum(histograms[HISTOGRAM_ALLOC_SIZE]) < IDLE_CHILD_BYTES &&
           histogram_sum(histograms[HISTOGRAM_OFF_CPU]) < IDLE_CHILD_BLOCKED_NS &&
           clock_read_ns(CLOCK_THREAD_CPUTIME_ID) < IDLE_CHILD_CPU_NS;
}

static void note_own_thread(void) {
    struct thread *own = local.image == process.image ? local.thread : threads_inherited((int)SYS(gettid));
    if (own)
        own->entry->wait.interrupted = true;
    clock_read_ns(CLOCK_THREAD_CPUTIME_ID); /* brings the kernel's figure up to date */
}

static void refresh_threads(void) {
    task_refresh_all(ledger_view(), 0);
    ledger.header->end_ns = clock_now_ns();
    timeline_note_end();
    history_note_end();
    usage_ask_kernel();
}

static long publish(void *unused) {
    (void)unused;
    refresh_threads();
    if (!self_is_late && ledger.header->ending != ENDING_EXEC)
        suballocation_look();
    return self_is_late ? 0 : output_publish(ledger_view(), finish.path); /* the analyzer has the ledger open */
}

/* A thread that was just joined may not have left the kernel yet. */
static long insist_patiently(private_fds_work *work, void *argument) {
    long result = private_fds_insist(work, argument);
    for (unsigned pauses = 0; result == PRIVATE_FDS_REFUSED && pauses < MOST_PAUSES; pauses++) {
        SYS(nanosleep, (&(struct timespec){.tv_nsec = PAUSE_NS}), NULL);
        result = private_fds_insist(work, argument);
    }
    return result;
}

static void report_failure(int error) {
    slow_path_drop_signal_of(error);
    /* In a sandbox or after a drop of privileges this is expected, and the analyzer writes the profile instead. */
    bool is_expected =
        error == PRIVATE_FDS_REFUSED || ((error == -EACCES || error == -EPERM) && SYS(geteuid) != host.first_user);
    if (ledger_is_in_file() && is_expected)
        return;
    bool recoverable = ledger_is_in_file() && finish.path[0] == '/';
    LOG("cannot write ", finish.path[0] ? finish.path : "the profile", ": ", log_cause(error),
        recoverable ? "; once that is mended, `analyzer` on that path recovers the profile" : "");
}

static void take_back(void) {
    struct ledger_header *header = ledger.header;
    if (header->written && header->ending == ENDING_EXEC)
        ledger_rename_for_exec(false);
    header->written = finish.finished = false;
    header->ending = ENDING_RUNNING;
    header->exit_ns = 0;
    task_forget_all(ledger_view());
    if (finish.path[0])
        SYS(unlinkat, AT_FDCWD, finish.path, 0);
}

static void write_out(void *argument) {
    const struct ending *ending = argument;
    struct ledger_header *header = ledger.header;
    /* Another thread's exec may yet fail. */
    if (finish.finished && header->ending == ENDING_EXEC && ending->kind != ENDING_EXEC)
        take_back();
    finish.is_final |= !ending->may_fail;
    if (finish.finished)
        return;
    finish.finished = true;
    header->end_ns = clock_now_ns();
    header->ending_code = ending->code;
    STORE(header->ending, ending->kind);
    int error = 0;
    finish.path[0] = '\0';
    if (ending->kind != ENDING_EXEC || !is_idle_child()) {
        note_own_thread();
        error = (int)insist_patiently(publish, NULL);
        journal_flush(); /* only now, so that it has all that other threads have added to the profile */
    } else {
        forks_note_idle_exec();
    }
    if (error == PRIVATE_FDS_REFUSED) {
        refresh_threads();
        error = self_is_late ? 0 : error;
    }
    if (error) {
        report_failure(error);
        finish.path[0] = '\0';
        return;
    }
    STORE(header->written, true);
    if (ending->kind == ENDING_EXEC) {
        ledger_rename_for_exec(true);
        return;
    }
    ledger_remove();
    if (!self_is_late)
        shared_rules_end(ending->kind == ENDING_EXIT);
    if (finish.path[0] && log_is_terminal() && !run.quiet && process.pid == run.first_pid)
        LOG("wrote ", finish.path, "; read it with: analyzer ", finish.path);
}

static void write_out_under_lock(void *ending) {
    slow_path_run(write_out, ending);
}

static void note_last_gap(void) {
    GATE_SCOPE(GATE_BLOCKING);
    if (thread && thread->entry->wait.kind == WAIT_NONE)
        slices_add_gap(thread, clock_now_ns());
}

/* A pool sends SIGTERM to workers that are already ending. If it came in here, the process would die unscanned. */
static void scan_and_write_out(struct ending *ending, bool in_exit) {
    const uint64_t orderly = 1U << (SIGTERM - 1) | 1U << (SIGINT - 1) | 1U << (SIGHUP - 1);
    uint64_t mask = 0;
    SYS(rt_sigprocmask, SIG_BLOCK, &orderly, &mask, sizeof(mask));
    STORE(ledger.header->exit_ns, clock_now_ns());
    usage_ask_allocator();
    scan_leaks(in_exit, write_out_under_lock, ending);
    SYS(rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof(mask));
}

static void finish_as(struct ending ending, bool in_exit) {
    if (!image_is_own())
        return;
    if (ending.kind == ENDING_SIGNAL)
        STORE(finish.dying, true);
    scan_reap();
    if (ending.kind == ENDING_EXIT)
        note_last_gap();
    bool scans = (ending.kind == ENDING_EXIT || ending.may_scan) && ledger.header->settings.events & EVENT_LEAKS &&
                 !LOAD(finish.is_final);
    if (scans)
        scan_and_write_out(&ending, in_exit);
    else
        write_out_under_lock(&ending);
    /* Without the library the signal would have ended the process already. */
    if (ending.kind != ENDING_SIGNAL && LOAD(finish.dying))
        SYS(nanosleep, (&(struct timespec){.tv_sec = 2}), NULL);
}

void finish_image(enum ledger_ending ending, int code) {
    finish_as((struct ending){.kind = ending, .code = code}, false);
}

/* These end healthy processes, such as servers and the heads of pipelines. */
void finish_by_signal(int number, uintptr_t pc) {
    bool is_orderly = number == SIGTERM || number == SIGINT || number == SIGHUP || number == SIGPIPE;
    finish_as((struct ending){.kind = ENDING_SIGNAL, .code = number, .may_scan = is_orderly && !stop_is_mid_record(pc)},
              false);
}

void finish_for_now(enum ledger_ending ending) {
    finish_as((struct ending){.kind = ending, .may_fail = true}, false);
}

void finish_in_exit(int status, void *unused) {
    (void)unused;
    finish_as((struct ending){.kind = ENDING_EXIT, .code = status & 0xff}, true);
}

static void detach(void *unused) {
    (void)unused;
    STORE(process.recording, false);
    epoch_update_gates(false);
    for (struct thread *thread = threads_first(); thread; thread = thread->next)
        cpu_sampler_stop(thread);
    write_out(&(struct ending){.kind = ENDING_RUNNING});
}

void finish_detach(void) {
    scan_reap();
    slow_path_run(detach, NULL);
}

void finish_undo(void) {
    if (!image_is_own())
        return;
    SLOW_PATH_SCOPE();
    if (!finish.finished || finish.is_final)
        return;
    take_back();
    ledger.header->leak_scan = SCAN_NOT_BEGUN;
    epoch_update_gates(false);
}

struct snapshot {
    const char *path;
    int error;
};

static long write_file(void *snapshot) {
    refresh_threads();
    return output_write(ledger_view(), ((const struct snapshot *)snapshot)->path);
}

static void write_snapshot(void *argument) {
    struct snapshot *snapshot = argument;
    note_own_thread();
    snapshot->error = (int)insist_patiently(write_file, snapshot);
    task_forget_all(ledger_view());
    slow_path_drop_signal_of(snapshot->error);
}

int finish_snapshot(const char *path) {
    struct snapshot snapshot = {path, -ENODATA};
    if (image_is_own())
        slow_path_run(write_snapshot, &snapshot);
    return snapshot.error;
}
