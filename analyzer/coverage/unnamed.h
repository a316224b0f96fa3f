/* How much of the cost passes through code that has no names. */
#pragma once

#include "analyzer/view/view.h"

/* Adds a warning for each module that left a frame of the output without a name. `metric` is as in warnings.h. */
void unnamed_warn(struct view *view, const struct metric *metric, GPtrArray *warnings);

/* Adds sentences on debug information that could not be read, and on stacks that end before their thread's start. */
void unnamed_warn_of_gaps(struct view *view, const struct metric *metric, GPtrArray *warnings);
