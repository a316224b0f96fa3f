/* Which waits are waits for a lock. Besides pthread's locks, a futex, a semaphore or a condition may serve as one.
 *
 * It does if, after three in ten of its waits, the waiter signalled the same object itself. For a condition the waiter
 * must have done so in the function that had woken it, and not in the one that it waited in: a queue's users fail that
 * test. A semaphore on the heap also needs one waiter to have woken another, since runtimes make events of those.
 * Some locks put each waiter to sleep on an object of its own. A wait is for such a lock if it was made in a function
 * that is named for locking, and another thread ended it: from a function that is named for unlocking, or from anywhere
 * if the first is the method that takes a mutex.
 *
 * This is decided once for the whole run, and no option but --names changes it. */
#pragma once

#include "analyzer/view/view.h"

enum lock_class {
    LOCK_CLASS_NONE,
    LOCK_CLASS_UNKNOWN, /* the evidence allows both */
    LOCK_CLASS_INFERRED,
    LOCK_CLASS_RECORDED,
};

struct lock_verdict {
    enum lock_class lock_class;
    int32_t lock; /* the object's entry among the process's locks, or NONE */
    bool has_locking_name;
};

/* Of a row of TABLE_WAITS. */
struct lock_verdict lock_waits_classify(struct view *view, const struct process *process, const struct row *wait);

/* The rows of TABLE_WAITS that are for a lock, each with its `lock` set. They belong to the view. */
struct rows lock_waits_of(struct view *view, const struct process *process);
