/* Tells a thread that waits for work from one that is held up in its work. docs/waits.md states the rule.
 * It changes ranking only. */
#pragma once

#include "analyzer/view/view.h"

/* The part of a wait's blocked time that is idle. */
int64_t idle_ns(struct view *view, const struct process *process, const struct row *wait);
