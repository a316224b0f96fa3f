/* What a program counted through prof.h. */
#pragma once

#include "analyzer/view/view.h"

/* A new array of struct counter, with one for each name of each thread that passes --thread. Threads are in the
 * profile's order, and a thread's counters are by falling time, then by falling calls. */
GArray *counters_by_thread(struct view *view);

/* A new array with the counters of one name added up, in the same order. Their `thread` is NULL. */
GArray *counters_by_name(const GArray *counters);

/* "scope", "count" or "pool"; "mixed" for a name that was used in more than one way. */
const char *counter_kind(const struct counter *counter);

static inline int64_t counter_calls(const struct counter *counter) {
    return quantity_add(quantity_add(counter->scopes, counter->counts), counter->pool_alloc_count);
}

static inline int64_t counter_alloc_bytes(const struct counter *counter) {
    return quantity_add(counter->alloc_bytes, counter->pool_alloc_bytes);
}

static inline int64_t counter_mean_ns(const struct counter *counter) {
    return counter->scopes ? counter->time_ns / counter->scopes : 0;
}
