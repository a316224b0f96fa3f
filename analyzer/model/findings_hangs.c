/* Findings on threads that will never go on. */
#include "analyzer/model/findings_draft.h"
#include "analyzer/model/hangs.h"
#include "analyzer/model/locks.h"

#include <inttypes.h>

enum { MAX_CYCLE_SHOWN = 8, STANDSTILL_NS = 1000000000 };

static void say_waiter(struct findings *findings, const struct thread *thread, const struct thread *blocker) {
    struct view *view = findings->view;
    SAY(findings, "%s/%" PRId64 " waits in %s for ", thread->name, thread->tid,
        view_place(view, view_site(view, thread->process, thread->waiting.stack)));
    if (thread->waiting.kind == KIND_JOIN)
        SAY(findings, "the end of ");
    else
        SAY(findings, "%s, held by ", locks_name(view, thread->process, thread->waiting.lock));
    if (blocker == thread)
        SAY(findings, "itself");
    else
        SAY(findings, "%s/%" PRId64, blocker->name, blocker->tid);
}

static bool needs_another_thread(const struct thread *thread) {
    int kind = thread->waiting.kind;
    return (kind_is_lock(kind) || kind_has_waker(kind) || kind == KIND_BARRIER || kind == KIND_JOIN) &&
           !hangs_can_time_out(thread);
}

/* The thread that began to wait last, when all have long waited for other threads; else NULL. */
static const struct thread *last_to_stop(const struct process *process) {
    const struct thread *last = NULL;
    /* The clock of a process that died unseen stops at its last sign of life, which a hang is. */
    int64_t least_ns = process_died_unseen(process) ? 0 : STANDSTILL_NS;
    THREADS_EACH (process, thread) {
        if (thread->ended)
            continue;
        if (!needs_another_thread(thread) || thread_waiting_ns(thread) < least_ns)
            return NULL;
        /* A join is never the cause. */
        if (thread->waiting.kind != KIND_JOIN && (!last || thread->waiting.since_ns > last->waiting.since_ns))
            last = thread;
    }
    return last;
}

static void find_standstills(struct findings *findings) {
    struct view *view = findings->view;
    PROCESSES_EACH (view->profile, process) {
        const struct thread *last = hangs_apply_to(process) ? last_to_stop(process) : NULL;
        if (!last || findings->list->len >= MAX_OF_A_KIND)
            continue;
        SAY(findings,
            "%s (pid %" PRId64 ") may be hung: each of its threads waits for another; the last to stop was %s/%" PRId64
            ", for %s%s in %s",
            process->program, process->pid, last->name, last->tid, process_died_unseen(process) ? "at least " : "",
            TIME_TEXT(thread_waiting_ns(last)), view_place(view, view_site(view, process, last->waiting.stack)));
        conclude(findings, "hang", NULL);
    }
}

void findings_add_hangs(struct findings *findings) {
    g_autoptr(Hangs) hangs = hangs_find(findings->view);
    for (unsigned i = 0; i < MIN(hangs->deadlocks->len, MAX_OF_A_KIND); i++) {
        const GPtrArray *cycle = hangs->deadlocks->pdata[i];
        for (unsigned j = 0; j < MIN(cycle->len, MAX_CYCLE_SHOWN); j++) {
            SAY(findings, j ? "; " : "Found a deadlock: ");
            say_waiter(findings, cycle->pdata[j], hangs_blocker(hangs, cycle->pdata[j]));
        }
        if (cycle->len > MAX_CYCLE_SHOWN)
            SAY(findings, "; and so on through %u threads", cycle->len);
        conclude(findings, "deadlock", NULL);
    }
    PROCESSES_EACH (findings->view->profile, process) {
        THREADS_EACH (process, thread) {
            const struct thread *blocker = hangs_blocker(hangs, thread);
            if (!blocker || !blocker->ended || findings->list->len >= MAX_OF_A_KIND)
                continue;
            say_waiter(findings, thread, blocker);
            SAY(findings, ", which has ended");
            conclude(findings, "hang", NULL);
        }
    }
    if (!findings->list->len)
        find_standstills(findings);
}
