#include "analyzer/causes/stuck.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/causes/wait_class.h"

enum { MOST_HOPS = 1000 };

static bool waits_for_a_thread(const struct thread *thread) {
    int kind = thread->waiting.kind;
    return (hangs_awaits_lock(thread) || kind_has_waker(kind) || kind == KIND_BARRIER || kind == KIND_JOIN) &&
           thread_has_stood_still(thread);
}

static const struct node *current_node(const struct graph *graph, const struct thread *thread) {
    return thread->waiting.kind == KIND_RUNNING ? NULL : graph_find(graph, thread, thread->waiting.stack);
}

/* Whether it does nothing but sleep or time out, at intervals far shorter than the hang. */
static bool is_timer_thread(struct graph *graph, const struct thread *thread, int64_t stuck_ns) {
    if (thread->cpu_ns > PERCENT_OF(thread->lifetime_ns, TIMER_MOST_CPU_PERCENT))
        return false;
    const struct node *node = current_node(graph, thread);
    const GPtrArray *waits = graph_task(graph, thread)->waits;
    if (node && thread_waiting_ns(thread) > stuck_ns / HANG_OVER_TICK_TIMES)
        return false;
    node = node ?: waits->len ? waits->pdata[0] : NULL;
    return node && (node->kind == KIND_SLEEP || (node->kind == KIND_READ && !node->has_channel) ||
                    (kind_has_waker(node->kind) && wait_is_mostly_unwoken(node)));
}

struct wakers {
    bool any;
    bool any_free;  /* one of them is alive, and not itself waiting for a thread */
    bool is_mutual; /* one of them waits, in turn, where this thread has woken it */
};

static bool has_woken(const struct thread *waker, const struct thread *thread) {
    const struct process *process = thread->process;
    ROWS_EACH (process, TABLE_WAITS, row)
        if (row->stack == thread->waiting.stack && process_thread(process, row->other_thread) == waker)
            return true;
    return false;
}

static struct wakers find_wakers(const struct thread *thread) {
    const struct process *process = thread->process;
    struct wakers wakers = {0};
    const struct thread *stuck_waker = NULL;
    ROWS_EACH (process, TABLE_WAITS, row) {
        const struct thread *waker = process_thread(process, row->other_thread);
        if (row->stack != thread->waiting.stack || row->other_thread == NONE || waker == thread)
            continue;
        wakers.any = true;
        wakers.any_free |= !waker->ended && !waits_for_a_thread(waker);
        stuck_waker = waits_for_a_thread(waker) && waker->waiting.stack != thread->waiting.stack ? waker : stuck_waker;
    }
    wakers.is_mutual = stuck_waker && has_woken(thread, stuck_waker);
    return wakers;
}

/* Whether something outside the process, or work that is still going on, could lead to a wake. */
static bool could_be_woken(struct graph *graph, const struct process *process, int64_t stuck_ns) {
    THREADS_EACH (process, thread)
        if (!thread->ended && !waits_for_a_thread(thread) && !is_timer_thread(graph, thread, stuck_ns))
            return true;
    return false;
}

/* Whether no thread that could end its wait is likely to. */
static bool has_no_waker(struct graph *graph, const struct thread *thread, bool is_awaited) {
    const struct node *node = current_node(graph, thread);
    bool interrupts_work = (node && (node->interrupts_work || node->is_named_lock)) || thread->hold_count;
    int kind = thread->waiting.kind;
    if (kind == KIND_WRITE && thread->waiting.channel)
        return is_awaited && node && !node->peers;
    if (!waits_for_a_thread(thread) || kind == KIND_JOIN || thread->waiting.channel ||
        (node && node->longest_ns > thread_waiting_ns(thread) / HANG_OVER_LONGEST_WAKE_TIMES))
        return false;
    struct wakers wakers = find_wakers(thread);
    if (wakers.any_free)
        return false;
    if ((interrupts_work || (wakers.is_mutual && is_awaited)) && wakers.any)
        return true;
    return (interrupts_work || is_awaited) && !could_be_woken(graph, thread->process, thread_waiting_ns(thread));
}

/* Whether the holder seems to have forgotten to unlock. */
static bool has_holder_moved_on(struct graph *graph, const struct thread *thread, const struct thread *holder) {
    const struct node *node = current_node(graph, thread);
    if (!hangs_awaits_lock(thread) || !node || node->is_parked ||
        node->longest_ns > thread_waiting_ns(thread) / HANG_OVER_LONGEST_LOCK_TIMES)
        return false;
    const struct node *held_in = current_node(graph, holder);
    return is_timer_thread(graph, holder, thread_waiting_ns(thread)) ||
           (held_in && !held_in->interrupts_work && held_in->wait_class == WAIT_CLASS_IDLE);
}

/* Follows who waits for whom to the last stuck thread, or to the first whose lock's holder has moved on. */
static const struct thread *end_of_chain(struct graph *graph, const struct hangs *hangs, const struct thread *thread) {
    for (int i = 0; i < MOST_HOPS; i++) {
        const struct thread *blocker = hangs_blocker(hangs, thread);
        if (!blocker || has_holder_moved_on(graph, thread, blocker) || !thread_has_stood_still(blocker) ||
            !(waits_for_a_thread(blocker) || blocker->waiting.kind == KIND_WRITE))
            break;
        thread = blocker;
    }
    return thread;
}

/* The thread that began to wait last, if all wait for others. */
static const struct thread *last_of_all(const struct process *process) {
    const struct thread *last = NULL;
    THREADS_EACH (process, thread) {
        if (thread->ended)
            continue;
        if (!waits_for_a_thread(thread) || thread->waiting.channel)
            return NULL;
        /* A join is never the cause. */
        if (thread->waiting.kind != KIND_JOIN && (!last || thread->waiting.since_ns > last->waiting.since_ns))
            last = thread;
    }
    return last;
}

struct stuck stuck_in_process(struct view *view, const struct hangs *hangs, const struct process *process) {
    struct graph *graph = graph_of(view);
    const struct thread *last = last_of_all(process);
    unsigned tried = 0;
    if (last)
        return (struct stuck){last, STUCK_WITH_ALL};
    struct stuck stuck = {0};
    THREADS_EACH (process, thread) {
        if (!thread_has_stood_still(thread) || tried++ > MOST_HOPS)
            continue;
        const struct thread *end = end_of_chain(graph, hangs, thread), *holder = hangs_blocker(hangs, end);
        if (holder && has_holder_moved_on(graph, end, holder))
            return (struct stuck){end, STUCK_BEHIND_HOLDER};
        const struct node *node = current_node(graph, end);
        bool tells_more = !stuck.thread || (node && (node->lock || node->is_named_lock));
        if (!holder && tells_more && has_no_waker(graph, end, end != thread || thread == process->threads))
            stuck = (struct stuck){end, STUCK_WITHOUT_WAKER};
    }
    return stuck;
}
