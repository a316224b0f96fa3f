/* The peak of a part of a process: the most that was live at one moment from the stacks and threads of a scope.
 *
 * A profile has only each stack's share of the whole peak. From that and its totals come bounds. Where `check` ran the
 * command, the process's journal (common/journal_code.h) gives the peak itself. */
#pragma once

#include "analyzer/check/figure.h"

/* Whether the limit is on such a peak, by its own scope or by the view's filters. */
bool own_peak_is_limited(const struct limit *limit, const struct view_options *options);

/* The largest of the processes' own peaks. `journal_folder` may be NULL. */
struct figure own_peak_measure(struct view *view, const GPtrArray *processes, const struct limit *limit,
                               const char *journal_folder);
