/* Threads that will never go on, and orders of locks that one day may stop them. */
#include "analyzer/findings/rules.h"
#include "analyzer/view/suppressions.h"

static struct blocked_thread blocked_thread_of(struct view *view, const struct hangs *hangs,
                                               const struct thread *thread) {
    return (struct blocked_thread){thread, hangs_blocker(hangs, thread), hangs_awaited(hangs, view, thread)};
}

/* The culprit is the thread that closed the cycle. */
static void add_deadlock(struct view *view, GArray *list, const struct hangs *hangs, const GPtrArray *cycle) {
    struct finding finding = {FINDING_DEADLOCK, .deadlock.length = cycle->len};
    const struct thread *last = cycle->pdata[0];
    POINTERS_EACH (const struct thread, cycle, thread) {
        bool is_later = process_clock_ns(thread->process, thread->waiting.since_ns) >
                        process_clock_ns(last->process, last->waiting.since_ns);
        last = is_later && thread->waiting.kind != KIND_JOIN ? thread : last;
        finding_add_process(&finding, thread->process);
    }
    for (unsigned i = 0; i < MIN(cycle->len, FINDING_CYCLE); i++)
        finding.deadlock.cycle[i] = blocked_thread_of(view, hangs, cycle->pdata[i]);
    finding_blame(&finding, view, last, last->waiting.stack);
    g_array_append_val(list, finding);
}

/* The code to change is that which took the lock and did not release it. */
static void blame_taker(struct finding *finding, struct view *view, const struct blocked_thread *waiter) {
    const struct thread *holder = waiter->blocker;
    finding->thread = view_role_label(view, holder);
    for (size_t i = 0; i < holder->hold_count; i++) {
        if (holder->holds[i].address != waiter->thread->waiting.address || holder->holds[i].stack == NONE)
            continue;
        finding->hang.taken_at = view_site(view, holder->process, holder->holds[i].stack);
        finding_blame(finding, view, holder, holder->holds[i].stack);
        return;
    }
}

static void add_hang(struct view *view, GArray *list, const struct hangs *hangs, struct stuck stuck) {
    const struct thread *thread = stuck.thread;
    struct finding finding = {FINDING_HANG, .process = thread->process,
                              .hang = {stuck.reason, blocked_thread_of(view, hangs, thread), thread_waiting_ns(thread),
                                       process_died_unseen(thread->process), NULL}};
    if (stuck.reason == STUCK_BEHIND_HOLDER || stuck.reason == STUCK_BEHIND_ENDED)
        blame_taker(&finding, view, &finding.hang.waiter);
    else
        finding_blame(&finding, view, thread, thread->waiting.stack);
    g_array_append_val(list, finding);
}

GArray *findings_of_hangs(struct view *view) {
    GArray *list = findings_create();
    g_autoptr(Hangs) hangs = hangs_find(view);
    for (unsigned i = 0; i < MIN(hangs->deadlocks->len, MOST_OF_A_KIND); i++)
        add_deadlock(view, list, hangs, hangs->deadlocks->pdata[i]);
    PROCESSES_EACH (view->profile, process) {
        THREADS_EACH (process, thread) {
            const struct thread *blocker = hangs_blocker(hangs, thread);
            if (blocker && blocker->ended && list->len < MOST_OF_A_KIND)
                add_hang(view, list, hangs, (struct stuck){thread, STUCK_BEHIND_ENDED});
        }
    }
    if (list->len)
        return list;
    g_autoptr(GHashTable) reported = g_hash_table_new(NULL, NULL);
    PROCESSES_EACH (view->profile, process) {
        struct stuck stuck = stuck_in_process(view, hangs, process);
        if (stuck.thread && list->len < MOST_OF_A_KIND && g_hash_table_add(reported, (void *)stuck.thread))
            add_hang(view, list, hangs, stuck);
    }
    return list;
}

static void add_cycle(struct view *view, GArray *list, const struct process *process, const GArray *cycle) {
    struct finding finding = {FINDING_LOCK_ORDER, &metrics[METRIC_LOCK_ORDER_CYCLES], process, .lock_order = {cycle}};
    /* The order that came last is the one that broke the rule. */
    const struct lock_order *last = &g_array_index(cycle, struct lock_order, 0);
    ARRAY_EACH (const struct lock_order, cycle, order)
        last = order->nest > last->nest ? order : last;
    finding_blame(&finding, view, process_thread(process, last->nest->thread), last->taken->stack);
    g_array_append_val(list, finding);
}

void findings_add_cycles(struct view *view, GArray *list) {
    unsigned count = 0;
    PROCESSES_EACH (view->profile, process)
        POINTERS_EACH (const GArray, suppressions_lock_cycles(view, process).cycles, cycle)
            if (count++ < MOST_OF_A_KIND)
                add_cycle(view, list, process, cycle);
}
