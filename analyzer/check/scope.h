/* Finds the processes, threads and stacks that a limit is about. */
#pragma once

#include "analyzer/check/limits.h"
#include "analyzer/view/view.h"

/* A new list of the profile's processes that match. */
GPtrArray *scope_processes(const struct scope *scope, const struct profile *profile);

bool scope_keeps_thread(const struct scope *scope, const struct thread *thread);

enum scope_flag {
    SCOPE_INSIDE = 1, /* the function is on the stack */
    SCOPE_UNSEEN = 2, /* part of the stack is missing, and it may be there */
};

/* A new array of flags, by stack. */
uint8_t *scope_stack_flags(const struct scope *scope, struct view *view, const struct process *process);

/* Why the limit's scope cannot be told from a slip in its name, for the caller to free; or NULL when it can.
 * `processes` are those of scope_processes. */
char *scope_doubt(const struct limit *limit, struct view *view, const GPtrArray *processes);
