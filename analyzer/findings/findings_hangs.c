/* Findings on threads that will never go on, and on those that one day may not. */
#include "analyzer/causes/stuck.h"
#include "analyzer/figures/locks.h"
#include "analyzer/findings/findings_draft.h"

#include <inttypes.h>

enum { MAX_CYCLE_SHOWN = 8 };

static const char *place_of(struct view *view, const struct process *process, int32_t stack) {
    return view_place(view, view_site(view, process, stack));
}

static void say_thread(struct findings *findings, const struct thread *thread) {
    SAY(findings, "%s/%" PRId64, view_thread_role(findings->view, thread), thread->tid);
}

static void say_waiter(struct findings *findings, const struct hangs *hangs, const struct thread *thread) {
    const struct thread *blocker = hangs_blocker(hangs, thread);
    const char *lock = hangs_awaited(hangs, findings->view, thread);
    int kind = thread->waiting.kind;
    say_thread(findings, thread);
    SAY(findings, " waits in %s for ", place_of(findings->view, thread->process, thread->waiting.stack));
    if (lock)
        SAY(findings, "%s, held by ", lock);
    else if (kind == KIND_JOIN || kind == KIND_CHILD)
        SAY(findings, "the end of ");
    if (blocker == thread)
        SAY(findings, "itself");
    else
        say_thread(findings, blocker);
    if (blocker->process != thread->process)
        SAY(findings, " of process %" PRId64, blocker->process->pid);
}

static void say_deadlock(struct findings *findings, const struct hangs *hangs, const GPtrArray *cycle) {
    const struct thread *last = cycle->pdata[0];
    POINTERS_EACH (const struct thread, cycle, thread) {
        bool is_later = process_clock_ns(thread->process, thread->waiting.since_ns) >
                        process_clock_ns(last->process, last->waiting.since_ns);
        last = is_later && thread->waiting.kind != KIND_JOIN ? thread : last;
    }
    for (unsigned i = 0; i < MIN(cycle->len, MAX_CYCLE_SHOWN); i++) {
        SAY(findings, i ? "; " : "Found a deadlock: ");
        say_waiter(findings, hangs, cycle->pdata[i]);
    }
    if (cycle->len > MAX_CYCLE_SHOWN)
        SAY(findings, "; and so on through %u threads", cycle->len);
    accuse(findings, last, last->waiting.stack);
    conclude(findings, "deadlock", NULL);
}

/* The code to change is that which took the lock and did not release it. */
static void accuse_taker(struct findings *findings, const struct thread *thread, const struct thread *holder) {
    findings->thread = view_role_label(findings->view, holder);
    for (size_t i = 0; i < holder->hold_count; i++) {
        if (holder->holds[i].address != thread->waiting.address || holder->holds[i].stack == NONE)
            continue;
        SAY(findings, "; it took the lock in %s", place_of(findings->view, holder->process, holder->holds[i].stack));
        accuse(findings, holder, holder->holds[i].stack);
        return;
    }
    SAY(findings, "; analyzer run --for hang -- COMMAND shows where it took the lock");
}

static void say_stuck(struct findings *findings, const struct hangs *hangs, struct stuck stuck) {
    const struct thread *thread = stuck.thread, *holder = hangs_blocker(hangs, thread);
    const struct process *process = thread->process;
    const char *least = process_died_unseen(process) ? "at least " : "";
    const char *place = place_of(findings->view, process, thread->waiting.stack);
    SAY(findings, "%s (pid %" PRId64 ") may be hung: ", process->program, process->pid);
    if (stuck.reason == STUCK_BEHIND_HOLDER) {
        SAY(findings, "for %s%s, ", least, TIME_TEXT(thread_waiting_ns(thread)));
        say_waiter(findings, hangs, thread);
        SAY(findings, ", which has gone on to other things");
        if (holder->waiting.kind != KIND_RUNNING)
            SAY(findings, " and waits in %s", place_of(findings->view, holder->process, holder->waiting.stack));
        accuse_taker(findings, thread, holder);
    } else if (stuck.reason == STUCK_WITH_ALL) {
        SAY(findings, "each of its threads waits for another; the last to stop was ");
        say_thread(findings, thread);
        SAY(findings, ", for %s%s in %s", least, TIME_TEXT(thread_waiting_ns(thread)), place);
    } else {
        say_thread(findings, thread);
        SAY(findings,
            " has waited %s%s in %s, and no thread that still runs has ever ended that wait; "
            "a second report of analyzer --pid %" PRId64 " would show whether it has moved",
            least, TIME_TEXT(thread_waiting_ns(thread)), place, process->pid);
    }
    if (stuck.reason != STUCK_BEHIND_HOLDER)
        accuse(findings, thread, thread->waiting.stack);
    conclude(findings, "hang", NULL);
}

void findings_add_hangs(struct findings *findings) {
    g_autoptr(Hangs) hangs = hangs_find(findings->view);
    for (unsigned i = 0; i < MIN(hangs->deadlocks->len, MAX_OF_A_KIND); i++)
        say_deadlock(findings, hangs, hangs->deadlocks->pdata[i]);
    PROCESSES_EACH (findings->view->profile, process) {
        THREADS_EACH (process, thread) {
            const struct thread *blocker = hangs_blocker(hangs, thread);
            if (!blocker || !blocker->ended || findings->list->len >= MAX_OF_A_KIND)
                continue;
            say_waiter(findings, hangs, thread);
            SAY(findings, ", which has ended");
            accuse_taker(findings, thread, blocker);
            conclude(findings, "hang", NULL);
        }
    }
    if (findings->list->len)
        return;
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    PROCESSES_EACH (findings->view->profile, process) {
        struct stuck stuck = stuck_in_process(findings->view, hangs, process);
        if (stuck.thread && findings->list->len < MAX_OF_A_KIND && g_hash_table_add(told, (void *)stuck.thread))
            say_stuck(findings, hangs, stuck);
    }
}

static void say_cycle(struct findings *findings, const struct process *process, const GArray *cycle) {
    struct view *view = findings->view;
    for (unsigned i = 0; i < MIN(cycle->len, MAX_CYCLE_SHOWN); i++) {
        const struct lock_order *order = &g_array_index(cycle, struct lock_order, i);
        SAY(findings, "%s%s takes %s while it holds %s, from %s",
            i ? "; " : "A deadlock could happen: ", place_of(view, process, order->taken->stack),
            locks_name(view, process, order->taken->lock), locks_name(view, process, order->held->lock),
            place_of(view, process, order->held->stack));
    }
    if (cycle->len > MAX_CYCLE_SHOWN)
        SAY(findings, "; and so on through %u locks", cycle->len);
    /* The order that came last is the one that broke the rule. */
    const struct lock_order *last = &g_array_index(cycle, struct lock_order, 0);
    ARRAY_EACH (const struct lock_order, cycle, order)
        last = order->nest > last->nest ? order : last;
    accuse(findings, process_thread(process, last->nest->thread), last->taken->stack);
    conclude(findings, "lock-order", &metrics[METRIC_LOCK_ORDER_CYCLES]);
}

void findings_add_cycles(struct findings *findings) {
    unsigned told = 0;
    PROCESSES_EACH (findings->view->profile, process)
        POINTERS_EACH (const GArray, process->cycles, cycle)
            if (told++ < MAX_OF_A_KIND)
                say_cycle(findings, process, cycle);
}

const char *findings_of_hang(struct view *view) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GArray) list = g_array_new(FALSE, FALSE, sizeof(struct finding));
    findings_add_hangs(&(struct findings){view, list, .text = text});
    return list->len ? g_array_index(list, struct finding, 0).text : NULL;
}
