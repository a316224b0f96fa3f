/* Threads, locks and deadlocks, as --json shows them. */
#include "analyzer/figures/locks.h"
#include "analyzer/figures/threads.h"
#include "analyzer/render/json/parts.h"
#include "analyzer/view/suppressions.h"

static json_t *known_or_null(int64_t value) {
    return value < 0 ? json_null() : json_integer(value);
}

static json_t *describe_wait(struct view *view, const struct hangs *hangs, const struct thread *thread) {
    if (thread->waiting.kind == KIND_RUNNING)
        return json_null();
    const struct process *process = thread->process;
    const struct thread *blocker = hangs_blocker(hangs, thread);
    int32_t stack = thread->waiting.stack;
    return json_pack("{ss ss? ss sI sI ss? so so}", "kind", kinds[thread->waiting.kind].name, "call",
                     process_wrapped_call(process, stack), "site", view_place(view, view_site(view, process, stack)),
                     "since_ns", (json_int_t)thread->waiting.since_ns, "for_ns", (json_int_t)thread_waiting_ns(thread),
                     "lock", hangs_awaited(hangs, view, thread), "blocked_by",
                     known_or_null(blocker ? blocker->tid : -1), "functions",
                     json_part_functions(view, process, stack));
}

static json_t *describe_holds(struct view *view, const struct hangs *hangs, const struct thread *thread) {
    json_t *names = json_array();
    for (size_t i = 0; i < thread->hold_count; i++)
        json_array_append_new(names, json_string(hangs_held_name(hangs, view, thread, &thread->holds[i])));
    return names;
}

static json_t *identify(struct view *view, const struct thread *thread) {
    return json_pack("{ss ss sI sI}", "name", thread->exact_name, "role", view_thread_role(view, thread), "tid",
                     (json_int_t)thread->tid, "pid", (json_int_t)thread->process->pid);
}

static json_t *describe_thread(struct view *view, const struct hangs *hangs, const struct thread_summary *summary) {
    const struct thread *thread = summary->thread;
    json_t *object = identify(view, thread), *totals = json_object(), *histograms = json_object();
    json_object_set_new(object, "process", json_string(thread->process->id));
    json_part_set_integer(object, "count", summary->count);
    json_object_set_new(object, "ended", json_boolean(thread->ended));
    json_part_set_integer(object, "lifetime_ns", summary->lifetime_ns);
    json_object_set_new(object, "cpu_ns", known_or_null(summary->cpu_ns));
    json_object_set_new(object, "runqueue_ns", known_or_null(summary->runqueue_ns));
    json_part_set_integer(object, "blocked_ns", summary->blocked_ns);
    json_part_set_integer(object, "estimated_ns", summary->estimated_ns);
    json_part_set_integer(object, "lock_ns", summary->lock_ns);
    json_part_set_integer(object, "idle_ns", summary->idle_ns);
    json_object_set_new(object, "unexplained_ns", known_or_null(summary->unexplained_ns));
    json_part_set_integer(object, "overlap_ns", summary->overlap_ns);
    for (int i = 0; i < METRICS; i++)
        if (metric_recorded_by(&metrics[i], thread->process) && !metrics[i].has_no_threads &&
            metric_survives_cut(&metrics[i], thread->process, true))
            json_part_set_integer(totals, metrics[i].name, summary->totals[i]);
    for (int i = 0; i < DISTRIBUTIONS; i++)
        if (thread->histograms[i].count)
            json_object_set_new(histograms, distributions[i].name, json_part_histogram(&thread->histograms[i]));
    json_object_set_new(object, "totals", totals);
    json_object_set_new(object, "waiting", describe_wait(view, hangs, thread));
    json_object_set_new(object, "holds", describe_holds(view, hangs, thread));
    json_object_set_new(object, "histograms", histograms);
    return object;
}

json_t *json_part_threads(struct view *view, const struct hangs *hangs) {
    g_autoptr(GArray) summaries = threads_summarise(view);
    json_t *list = json_array();
    for (unsigned i = 0; i < summaries->len; i++)
        json_array_append_new(list, describe_thread(view, hangs, &g_array_index(summaries, struct thread_summary, i)));
    return list;
}

static json_t *describe_deadlock(struct view *view, const struct hangs *hangs, const GPtrArray *cycle) {
    json_t *locks = json_array(), *threads = json_array();
    for (unsigned i = 0; i < cycle->len; i++) {
        const struct thread *thread = cycle->pdata[i];
        json_t *object = identify(view, thread);
        json_object_update_new(object, describe_wait(view, hangs, thread));
        json_object_set_new(object, "holds", describe_holds(view, hangs, thread));
        json_array_append_new(threads, object);
        if (hangs_awaited(hangs, view, thread))
            json_array_append_new(locks, json_string(hangs_awaited(hangs, view, thread)));
    }
    return json_pack("{so so}", "locks", locks, "threads", threads);
}

json_t *json_part_deadlocks(struct view *view, const struct hangs *hangs) {
    json_t *list = json_array();
    for (unsigned i = 0; i < hangs->deadlocks->len; i++)
        json_array_append_new(list, describe_deadlock(view, hangs, hangs->deadlocks->pdata[i]));
    return list;
}

json_t *json_part_lock_order_cycle(struct view *view, const struct process *process, const GArray *cycle) {
    json_t *locks = json_array(), *orders = json_array();
    ARRAY_EACH (const struct lock_order, cycle, order) {
        const char *held = locks_name(view, process, order->held->lock);
        json_t *object = identify(view, process_thread(process, order->nest->thread));
        json_array_append_new(locks, json_string(held));
        json_object_update_new(object, json_pack("{ss so ss so}", "held", held, "held_functions",
                                                 json_part_functions(view, process, order->held->stack), "taken",
                                                 locks_name(view, process, order->taken->lock), "functions",
                                                 json_part_functions(view, process, order->taken->stack)));
        json_array_append_new(orders, object);
    }
    return json_pack("{so so}", "locks", locks, "stacks", orders);
}

json_t *json_part_lock_order_cycles(struct view *view) {
    json_t *list = json_array();
    PROCESSES_EACH (view->profile, process)
        POINTERS_EACH (const GArray, suppressions_lock_cycles(view, process).cycles, cycle)
            json_array_append_new(list, json_part_lock_order_cycle(view, process, cycle));
    return list;
}

static json_t *describe_lock(struct view *view, const struct lock_summary *lock) {
    json_t *object = json_pack("{ss ss ss sb}", "name", lock->name, "kind", kinds[lock->kind].name, "origin",
                               lock->origin, "inferred", lock->is_inferred);
    json_part_set_integer(object, "instances", lock->instances);
    json_object_set_new(object, "acquired", known_or_null(locks_acquired(lock)));
    json_part_set_integer(object, "contended", lock->contended);
    json_part_set_integer(object, "wait_ns", lock->wait_ns);
    json_part_set_integer(object, "mean_wait_ns", lock->wait_ns / MAX(lock->contended, 1));
    json_object_set_new(object, "p50_wait_ns", known_or_null(locks_percentile_ns(lock, 50)));
    json_object_set_new(object, "p95_wait_ns", known_or_null(locks_percentile_ns(lock, 95)));
    json_object_set_new(object, "p99_wait_ns", known_or_null(locks_percentile_ns(lock, 99)));
    json_object_set_new(object, "max_wait_ns", known_or_null(locks_longest_wait_ns(lock)));
    json_object_set_new(object, "wait", lock->wait_is_of_more ? json_null() : json_part_histogram(&lock->wait));
    json_object_set_new(object, "hold", json_part_histogram(&lock->hold));
    json_object_set_new(object, "waiters", json_part_sites(view, lock->waiters, &metrics[METRIC_LOCK_WAIT]));
    json_object_set_new(object, "holders", json_part_sites(view, lock->holders, &metrics[METRIC_LOCK_BLAME]));
    return object;
}

json_t *json_part_locks(struct view *view) {
    g_autoptr(GPtrArray) locks = locks_summarise(view, false);
    json_t *list = json_array();
    for (unsigned i = 0; i < locks->len; i++)
        json_array_append_new(list, describe_lock(view, locks->pdata[i]));
    return list;
}

json_t *json_part_cause(struct view *view, const struct cause *cause) {
    if (!cause->thread)
        return json_null();
    return json_pack("{ss ss sI ss sI so}", "thread", cause->thread->exact_name, "role",
                     view_thread_role(view, cause->thread), "tid", (json_int_t)cause->thread->tid, "state",
                     kinds[cause->kind].name, "duration_ns", (json_int_t)cause->time_ns, "functions",
                     json_part_functions(view, cause->thread->process, cause->stack));
}

static json_t *describe_slow_wait(struct view *view, const struct slow_wait *wait) {
    const struct slice *slice = wait->slice;
    const struct process *process = slice->thread->process;
    return json_pack("{sI sI ss ss sI sI ss ss so ss? so sI sb}", "start_ns", (json_int_t)slices_start_ns(slice),
                     "duration_ns", (json_int_t)slice->duration_ns, "thread", slice->thread->exact_name, "role",
                     view_thread_role(view, slice->thread), "tid", (json_int_t)slice->thread->tid, "pid",
                     (json_int_t)process->pid, "kind", kinds[slice->kind].name, "call", slices_call(slice), "functions",
                     json_part_functions(view, process, slice->stack), "lock",
                     kind_is_lock(slice->kind) ? locks_name(view, process, slice->lock) : NULL, "cause",
                     json_part_cause(view, &wait->cause), "usual_ns", (json_int_t)wait->usual_ns, "unfinished",
                     slice->unfinished);
}

json_t *json_part_slowest_waits(struct view *view) {
    enum { USUAL_WAITS = 20 };
    g_autoptr(GArray) slowest = slices_slowest(view);
    json_t *list = json_array();
    for (unsigned i = 0; i < MIN(slowest->len, (unsigned)(view->options.top ?: USUAL_WAITS)); i++)
        json_array_append_new(list, describe_slow_wait(view, &g_array_index(slowest, struct slow_wait, i)));
    return list;
}
