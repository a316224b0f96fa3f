/* Who waits for whom at the moment that a profile shows. */
#pragma once

#include "analyzer/view/view.h"

struct hangs {
    /* Each is a GPtrArray of threads, in which each waits for the next and the last for the first. */
    GPtrArray *deadlocks;
    GHashTable *blockers, *waiter_by_held, *waiters;
};

struct hangs *hangs_find(struct view *view);
void hangs_destroy(struct hangs *hangs);
typedef struct hangs Hangs;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Hangs, hangs_destroy)

/* The thread that holds the lock for which this one waits, that it joins, or that alone can end its wait; or NULL. */
const struct thread *hangs_blocker(const struct hangs *hangs, const struct thread *thread);

bool hangs_awaits_lock(const struct thread *thread);

/* The name of that lock, interned; or NULL. */
const char *hangs_awaited(const struct hangs *hangs, struct view *view, const struct thread *thread);

/* The name of a lock that a thread holds. Interned. */
const char *hangs_held_name(const struct hangs *hangs, struct view *view, const struct thread *thread,
                            const struct held_lock *held);
