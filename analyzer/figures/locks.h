/* The table of locks. One entry is a global lock, or all locks from one site, over all processes. */
#pragma once

#include "analyzer/view/view.h"

struct lock_summary {
    const char *name, *origin;
    int kind;
    bool is_inferred; /* see lock_waits.h */
    int64_t instances, acquired;
    int64_t contended, wait_ns, max_wait_ns; /* of the waits that pass the filters */
    struct histogram wait, hold;             /* of all threads; unfinished waits are included */
    bool wait_is_of_more;                    /* than those waits, so that it says nothing of them */
    bool max_is_guess;
    GArray *waiters; /* samples of lock-wait */
    GArray *holders; /* samples of lock-blame; filters choose waiters, never holders */
};

/* A new array of struct lock_summary pointers, longest total wait first. */
GPtrArray *locks_summarise(struct view *view, bool contended_only);

/* Each is -1 when it is not known. Acquisitions are of all threads and the whole run. */
int64_t locks_acquired(const struct lock_summary *lock);
int64_t locks_percentile_ns(const struct lock_summary *lock, int percent);
int64_t locks_longest_wait_ns(const struct lock_summary *lock);

/* "q_lock", or "mutex allocated in queue_new (queue.c:12)". Interned. `lock` may be NONE. */
const char *locks_name(struct view *view, const struct process *process, int32_t lock);
