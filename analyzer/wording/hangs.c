/* Deadlocks, hangs and cycles in the order of locks. */
#include "analyzer/figures/locks.h"
#include "analyzer/wording/phrases.h"

static const char *waiting_place(struct view *view, const struct thread *thread) {
    return phrase_place(view, thread->process, thread->waiting.stack);
}

static void say_thread(const struct sentence *sentence, const struct thread *thread) {
    SAY(sentence, "%s/%" PRId64, view_thread_role(sentence->view, thread), thread->tid);
}

static void say_waiter(const struct sentence *sentence, const struct blocked_thread *waiter) {
    const struct thread *thread = waiter->thread, *blocker = waiter->blocker;
    say_thread(sentence, thread);
    SAY(sentence, " waits in %s for ", waiting_place(sentence->view, thread));
    phrase_awaited(sentence, waiter->lock, thread->waiting.kind == KIND_JOIN || thread->waiting.kind == KIND_CHILD);
    if (blocker == thread)
        SAY(sentence, "itself");
    else
        say_thread(sentence, blocker);
    if (blocker->process != thread->process)
        SAY(sentence, " of process %" PRId64, blocker->process->pid);
}

void say_deadlock(const struct sentence *sentence, const struct deadlock_finding *deadlock) {
    for (unsigned i = 0; i < MIN(deadlock->length, FINDING_CYCLE); i++) {
        SAY(sentence, i ? "; " : "Found a deadlock: ");
        say_waiter(sentence, &deadlock->cycle[i]);
    }
    if (deadlock->length > FINDING_CYCLE)
        SAY(sentence, "; and so on through %u threads", deadlock->length);
}

static void say_where_taken(const struct sentence *sentence, const struct hang_finding *hang) {
    if (hang->taken_at)
        SAY(sentence, "; it took the lock in %s", view_place(sentence->view, hang->taken_at));
    else
        SAY(sentence, "; analyzer run --for hang -- COMMAND shows where it took the lock");
}

void say_hang(const struct sentence *sentence, const struct hang_finding *hang) {
    const struct thread *thread = hang->waiter.thread, *holder = hang->waiter.blocker;
    const char *least = hang->is_lower_bound ? "at least " : "", *place = waiting_place(sentence->view, thread);
    if (hang->reason != STUCK_BEHIND_ENDED)
        SAY(sentence, "%s (pid %" PRId64 ") may be hung: ", thread->process->program, thread->process->pid);
    switch (hang->reason) {
    case STUCK_BEHIND_ENDED:
        say_waiter(sentence, &hang->waiter);
        SAY(sentence, ", which has ended");
        say_where_taken(sentence, hang);
        break;
    case STUCK_BEHIND_HOLDER:
        SAY(sentence, "for %s%s, ", least, TIME_TEXT(hang->wait_ns));
        say_waiter(sentence, &hang->waiter);
        SAY(sentence, ", which has gone on to other things");
        if (holder->waiting.kind != KIND_RUNNING)
            SAY(sentence, " and waits in %s", waiting_place(sentence->view, holder));
        say_where_taken(sentence, hang);
        break;
    case STUCK_WITH_ALL:
        SAY(sentence, "each of its threads waits for another; the last to stop was ");
        say_thread(sentence, thread);
        SAY(sentence, ", for %s%s in %s", least, TIME_TEXT(hang->wait_ns), place);
        break;
    case STUCK_WITHOUT_WAKER:
        say_thread(sentence, thread);
        SAY(sentence,
            " has waited %s%s in %s, and no thread that still runs has ever ended that wait; "
            "a second report of analyzer --pid %" PRId64 " would show whether it has moved",
            least, TIME_TEXT(hang->wait_ns), place, thread->process->pid);
        break;
    }
}

void say_lock_order(const struct sentence *sentence, const struct lock_order_finding *lock_order) {
    struct view *view = sentence->view;
    const struct process *process = sentence->finding->process;
    const GArray *cycle = lock_order->cycle;
    for (unsigned i = 0; i < MIN(cycle->len, FINDING_CYCLE); i++) {
        const struct lock_order *order = &g_array_index(cycle, struct lock_order, i);
        SAY(sentence, "%s%s takes %s while it holds %s, from %s",
            i ? "; " : "A deadlock could happen: ", phrase_place(view, process, order->taken->stack),
            locks_name(view, process, order->taken->lock), locks_name(view, process, order->held->lock),
            phrase_place(view, process, order->held->stack));
    }
    if (cycle->len > FINDING_CYCLE)
        SAY(sentence, "; and so on through %u locks", cycle->len);
}
