/* How much of a wait is idle. causes/idle.h decides that once, for the whole run, so that every part of it agrees. */
#pragma once

#include "analyzer/view/view.h"

/* Of a row in the process's TABLE_WAITS, the part of its blocked time. */
int64_t idleness_ns(struct view *view, const struct process *process, const struct row *wait);
