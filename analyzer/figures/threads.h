/* Where each thread's time went. */
#pragma once

#include "analyzer/view/view.h"

/* lifetime = cpu + runqueue + blocked + unexplained, with an unknown part counted as 0.
 * The split is of the whole thread; --focus and --ignore apply to `totals` only. */
struct thread_summary {
    const struct thread *thread; /* the first, in a group */
    int64_t count;
    int64_t lifetime_ns;
    int64_t cpu_ns, runqueue_ns;                        /* -1 when not known */
    int64_t blocked_ns, lock_ns, idle_ns, estimated_ns; /* the others are parts of the first */
    int64_t unexplained_ns;                             /* -1 where a cut has lost the time on a CPU */
    int64_t overlap_ns; /* waiting for a CPU inside blocked calls; left out of runqueue_ns */
    int64_t totals[METRICS];
};

/* A thread's life less its time on a CPU, in the run queue and blocked. It is negative where those overlap. */
int64_t threads_remainder_ns(const struct thread *thread, int64_t blocked_ns);

/* A new array of struct thread_summary: the threads that pass --thread, in the profile's order. */
GArray *threads_summarise(struct view *view);

/* A new array with the threads of one role added up. */
GArray *threads_group(struct view *view, const GArray *summaries);
