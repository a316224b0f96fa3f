/* Counters, as --json shows them. */
#include "analyzer/figures/counters.h"
#include "analyzer/render/json/parts.h"

static json_t *describe_counter(struct view *view, const struct counter *counter) {
    const struct thread *thread = counter->thread;
    json_t *object = json_pack("{ss ss ss ss}", "name", counter->exact_name, "kind", counter_kind(counter), "thread",
                               thread->exact_name, "role", view_thread_role(view, thread));
    json_part_set_integer(object, "tid", thread->tid);
    json_part_set_integer(object, "pid", thread->process->pid);
    json_part_set_integer(object, "calls", counter_calls(counter));
    json_part_set_integer(object, "unfinished", counter->unfinished);
    json_part_set_integer(object, "time_ns", counter->time_ns);
    json_part_set_integer(object, "mean_ns", counter_mean_ns(counter));
    json_part_set_integer(object, "max_ns", counter->max_ns);
    json_part_set_integer(object, "blocked_ns", counter->blocked_ns);
    json_part_set_integer(object, "alloc_bytes", counter_alloc_bytes(counter));
    json_part_set_integer(object, "live_count", counter->pool_live_count);
    json_part_set_integer(object, "live_bytes", counter->pool_live_bytes);
    return object;
}

json_t *json_part_counters(struct view *view) {
    g_autoptr(GArray) counters = counters_by_thread(view);
    json_t *list = json_array();
    for (unsigned i = 0; i < counters->len; i++)
        json_array_append_new(list, describe_counter(view, &g_array_index(counters, struct counter, i)));
    return list;
}
