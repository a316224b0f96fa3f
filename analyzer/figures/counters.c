#include "analyzer/figures/counters.h"

#include <string.h>

static struct counter *counter_at(const GArray *counters, unsigned index) {
    return &g_array_index(counters, struct counter, index);
}

/* A process's threads are in one array, but for `nobody`. */
static int compare_threads(const struct counter *a, const struct counter *b) {
    return quantity_descending((intptr_t)b->thread, (intptr_t)a->thread);
}

static int by_thread_and_name(const void *left, const void *right) {
    const struct counter *a = left, *b = right;
    return compare_threads(a, b) ?: strcmp(a->exact_name, b->exact_name);
}

static int by_thread_and_cost(const void *left, const void *right) {
    const struct counter *a = left, *b = right;
    return compare_threads(a, b)
               ?: quantity_descending(a->time_ns, b->time_ns)
               ?: quantity_descending(counter_calls(a), counter_calls(b))
                  ?: strcmp(a->exact_name, b->exact_name);
}

static void add_counter(struct counter *sum, const struct counter *counter) {
    int64_t max_ns = MAX(sum->max_ns, counter->max_ns);
    for (int i = 0; i < COUNTER_AMOUNTS; i++)
        sum->amounts[i] = quantity_add(sum->amounts[i], counter->amounts[i]);
    sum->max_ns = max_ns;
}

/* Adds up the counters that agree in thread and name, and ranks them. */
static void merge(GArray *counters) {
    g_array_sort(counters, by_thread_and_name);
    unsigned kept = 0;
    for (unsigned i = 0; i < counters->len; i++) {
        if (kept && by_thread_and_name(counter_at(counters, kept - 1), counter_at(counters, i)) == 0)
            add_counter(counter_at(counters, kept - 1), counter_at(counters, i));
        else
            *counter_at(counters, kept++) = *counter_at(counters, i);
    }
    g_array_set_size(counters, kept);
    g_array_sort(counters, by_thread_and_cost);
}

GArray *counters_by_thread(struct view *view) {
    GArray *result = g_array_new(FALSE, FALSE, sizeof(struct counter));
    PROCESSES_EACH (view->profile, process) {
        g_autoptr(GArray) own = g_array_new(FALSE, FALSE, sizeof(struct counter));
        for (size_t i = 0; i < process->counter_count; i++)
            if (counter_calls(&process->counters[i]) && view_keeps_thread(view, process->counters[i].thread))
                g_array_append_vals(own, &process->counters[i], 1);
        merge(own);
        g_array_append_vals(result, own->data, own->len);
    }
    return result;
}

GArray *counters_by_name(const GArray *counters) {
    GArray *sums = g_array_copy((GArray *)counters);
    for (unsigned i = 0; i < sums->len; i++)
        counter_at(sums, i)->thread = NULL;
    merge(sums);
    return sums;
}

const char *counter_kind(const struct counter *counter) {
    if ((counter->scopes > 0) + (counter->counts > 0) + (counter->pool_alloc_count > 0) > 1)
        return "mixed";
    if (counter->scopes)
        return "scope";
    return counter->counts ? "count" : "pool";
}
