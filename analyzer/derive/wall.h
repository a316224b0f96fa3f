/* Gives all of a thread's lifetime a stack. The kernel says how much there is of each kind of time, and samples say
 * where. */
#pragma once

#include "analyzer/profile/profile.h"

#define WALL_NOT_SAMPLED "[not sampled]"

/* For a process that has the event: scales its samples to the kernel's figures, and adds rows to TABLE_WALL for the run
 * queue and for what has no sample. Call it once. */
void wall_reconcile(struct process *process);

/* Whether the row is of samples off the CPU, and not of another table or one that wall_reconcile added. */
bool wall_is_sampled_sleep(const struct process *process, const struct row *row);

/* False if a setting left waits out, so that what remains of a lifetime says nothing. */
bool wall_has_every_wait(const struct process *process);
