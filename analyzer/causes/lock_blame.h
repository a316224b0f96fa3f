/* Who held a lock while others waited, where the library could not record that: for objects that only serve as locks,
 * and for holders in another process. It is inferred from the graph. */
#pragma once

#include "analyzer/view/view.h"

/* TABLE_HOLDERS with those holders added. The rows belong to the view. Their `lock` may be one of another process's,
 * with an index beyond this one's, so look it up by lock_blame_entry. */
struct rows lock_blame_of(struct view *view, const struct process *process);

struct lock_entry {
    const char *name;
    const struct lock *lock; /* NULL for NONE */
    bool is_inferred;        /* it is no lock of pthread's */
    bool is_foreign;
};

/* For the `lock` of a row of lock_waits_of or lock_blame_of. */
struct lock_entry lock_blame_entry(struct view *view, const struct process *process, int32_t lock);
