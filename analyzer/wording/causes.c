/* The root causes of waiting: locks, stalls, bottlenecks and too few CPUs. */
#include "analyzer/wording/phrases.h"

#include <string.h>

#define CPU_EVENT_ADVICE "; analyzer run --for latency -- COMMAND would name the function"

/* An address tells a reader little, so a site with no name comes with a caller that has one. */
static void say_place(const struct sentence *sentence, const struct process *process, int32_t stack) {
    const struct location *site = view_site(sentence->view, process, stack),
                          *named = view_named_site(sentence->view, process, stack);
    SAY(sentence, "%s", view_place(sentence->view, site));
    if (named != site)
        SAY(sentence, " under %s", view_place(sentence->view, named));
}

/* "reader x3", or among several programs "reader x3 of server" */
static void say_group(const struct sentence *sentence, const struct thread_group *group) {
    int64_t count = 0;
    POINTERS_EACH (const struct task, group->tasks, task)
        count = quantity_add(count, task->thread->count);
    SAY(sentence, "%s", thread_group_name(group));
    if (count > 1)
        SAY(sentence, " x%" PRId64, count);
    if (sentence->view->profile->processes->len > 1 && !g_str_has_prefix(group->program, group->role))
        SAY(sentence, " of %s", group->program);
}

static void say_waiters(const struct sentence *sentence, const struct group_wait *waiters) {
    for (int i = 0; i < FINDING_WAITERS && waiters[i].group; i++) {
        SAY(sentence, i ? ", " : "; waiting for it: ");
        say_group(sentence, waiters[i].group);
        SAY(sentence, " %s%s", waiters[i].group->tasks->len > 1 ? "up to " : "", TIME_TEXT(waiters[i].time_ns));
    }
}

static void say_chain(const struct sentence *sentence) {
    const struct link *chain = sentence->finding->chain;
    for (int i = 0; i + 1 < FINDING_LINKS && chain[i + 1].thread; i++) {
        const struct link *link = &chain[i], *next = &chain[i + 1];
        const struct process *process = link->thread->process;
        SAY(sentence, i ? ", which" : ". Chain: %s", link->name);
        SAY(sentence, " waits in ");
        say_place(sentence, process, link->stack);
        SAY(sentence, " for ");
        bool repeats_place = link->lock && strstr(link->lock, phrase_place(sentence->view, process, link->stack));
        phrase_awaited(sentence, repeats_place ? "a lock" : link->lock, link->awaits_exit);
        SAY(sentence, "%s", next->name);
        if (next->thread->process->pid != process->pid)
            SAY(sentence, " in process %" PRId64, next->thread->process->pid);
    }
}

static void say_running(const struct sentence *sentence, const struct running *running) {
    SAY(sentence, "%s of %s samples in %s", SHARE_TEXT(running->samples, running->total), COUNT_TEXT(running->total),
        view_place(sentence->view, running->location));
    if (running->helper)
        SAY(sentence, ", mostly in its call of %s", view_brief_name(sentence->view, running->helper->function));
}

/* "backend_handler slept in flush_work (blocky.c:31)" */
static void say_action(const struct sentence *sentence, const struct lock_holder *holder, const char *action,
                       const char *preposition) {
    struct view *view = sentence->view;
    const char *place = view_place(view, holder->site);
    const char *start = holder->start_function ? view_brief_name(view, holder->start_function) : NULL;
    if (start == view_brief_name(view, holder->site->function) || holder->thread == &holder->thread->process->nobody)
        SAY(sentence, "%s %s", place, action);
    else if (start)
        SAY(sentence, "%s %s %s %s", start, action, preposition, place);
    else
        SAY(sentence, "thread %s %s %s %s", view_role_label(view, holder->thread), action, preposition, place);
}

static void say_holder(const struct sentence *sentence, const struct lock_holder *holder) {
    switch (holder->state) {
    case HOLDER_HAND_OFF:
        SAY(sentence, "while the lock passed from one thread to the next");
        break;
    case HOLDER_UNKNOWN:
        SAY(sentence, "has no known holder");
        break;
    case HOLDER_WITHOUT_SITE:
        SAY(sentence, "while thread %s held it and ran", view_role_label(sentence->view, holder->thread));
        break;
    case HOLDER_AT_SITE:
        SAY(sentence, "while ");
        if (holder->kind == KIND_RUNNING)
            say_action(sentence, holder, "held it and ran", "up to the unlock in");
        else
            say_action(sentence, holder, kinds[holder->kind].past, "in");
        break;
    }
}

void say_lock(const struct sentence *sentence, const struct lock_finding *lock) {
    SAY(sentence, "%s: threads waited %s", lock->name, TIME_TEXT(lock->wait_ns));
    for (unsigned i = 0; i < lock->holder_count; i++) {
        SAY(sentence, "; %s%s ", SHARE_TEXT(lock->holders[i].blame_ns, lock->blame_ns), i ? "" : " of it");
        say_holder(sentence, &lock->holders[i]);
    }
    if (lock->running.location) {
        SAY(sentence, "; meanwhile %s had ", thread_group_name(lock->group));
        say_running(sentence, &lock->running);
    }
    if (lock->needs_cpu_event)
        SAY(sentence, CPU_EVENT_ADVICE);
    if (lock->is_indirect)
        say_chain(sentence);
}

static void say_ranked_as_idle(const struct sentence *sentence) {
    g_autofree char *pattern = g_regex_escape_string(sentence->finding->function ?: "FUNCTION", -1);
    g_autoptr(GString) command = g_string_new("--not-idle");
    words_append_quoted(command, pattern);
    SAY(sentence,
        "; this is ranked as idle, since nothing shows that work was waiting; if it was, analyzer %s follows its chain",
        command->str);
}

void say_stall(const struct sentence *sentence, const struct stall_finding *stall) {
    say_place(sentence, stall->thread->process, stall->stack);
    SAY(sentence, ": threads were blocked %s in %s (%s wait%s)", TIME_TEXT(stall->blocked_ns),
        process_wrapped_call(stall->thread->process, stall->stack) ?: "a call", COUNT_TEXT(stall->count),
        words_plural(stall->count));
    say_waiters(sentence, stall->waiters);
    if (sentence->finding->kind == FINDING_IDLE)
        say_ranked_as_idle(sentence);
    if (stall->lacks_waker)
        SAY(sentence, "; no thread of the run is known to have ended most of that");
    say_chain(sentence);
}

void say_bottleneck(const struct sentence *sentence, const struct bottleneck_finding *bottleneck) {
    SAY(sentence, "Thread ");
    say_group(sentence, bottleneck->group);
    SAY(sentence, " limits the run");
    if (bottleneck->cpu_ns)
        SAY(sentence, ": it ran for %s of its life", SHARE_TEXT(bottleneck->cpu_ns, bottleneck->lifetime_ns));
    if (bottleneck->running.location) {
        SAY(sentence, ", with ");
        say_running(sentence, &bottleneck->running);
    }
    say_waiters(sentence, bottleneck->waiters);
    if (bottleneck->woke_at)
        SAY(sentence, "; it ran up to a wake from %s", view_place(sentence->view, bottleneck->woke_at));
    if (bottleneck->needs_cpu_event)
        SAY(sentence, CPU_EVENT_ADVICE);
    say_chain(sentence);
}

void say_starvation(const struct sentence *sentence, const struct starvation_finding *starvation) {
    const struct process *throttled = starvation->throttled;
    SAY(sentence, "Too few CPUs: %s thread%s waited %s for one and ran %s", COUNT_TEXT(starvation->threads),
        words_plural(starvation->threads), TIME_TEXT(starvation->queued_ns), TIME_TEXT(starvation->cpu_ns));
    if (starvation->cpus)
        SAY(sentence, ", with %s CPU%s allowed", COUNT_TEXT(starvation->cpus), words_plural(starvation->cpus));
    if (throttled)
        SAY(sentence,
            "; their cgroup has a quota of %.3g CPUs, and since it was made has been throttled in %s of its periods",
            (double)throttled->cpu_quota.quota_us / (double)MAX(throttled->cpu_quota.period_us, 1),
            SHARE_TEXT(MIN(throttled->cpu_quota.throttled_periods, throttled->cpu_quota.periods),
                       throttled->cpu_quota.periods));
    if (starvation->is_crowded_out)
        SAY(sentence, "; that is enough for them, so other programs must have had the rest");
    SAY(sentence, "; worst off: ");
    say_group(sentence, starvation->worst);
}
