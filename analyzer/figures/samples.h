/* A metric's values, row by row. Every command takes its figures from here. */
#pragma once

#include "analyzer/view/view.h"

/* A new array of struct sample: what passes --thread, --focus and --ignore. Stacks may repeat. */
GArray *samples_of_view(struct view *view, const struct metric *metric);
GArray *samples_of_process(struct view *view, const struct process *process, const struct metric *metric);

int64_t samples_total(struct view *view, const struct metric *metric);
int64_t samples_process_total(struct view *view, const struct process *process, const struct metric *metric);

/* Whether that total is a measurement. If not it is 0, and must be shown as unknown.
 * Where metric_missed_in finds a process, a total is a lower bound, and known only if it is above 0. */
bool samples_known(struct view *view, const struct metric *metric);
bool samples_process_known(struct view *view, const struct process *process, const struct metric *metric);

/* The true peak is within this distance of the total of peak-bytes. */
int64_t samples_peak_error_bytes(struct view *view);

/* The samples of `blocked`, cut down to their idle part or to the rest. */
GArray *samples_of_idleness(struct view *view, bool idle);

/* Of that rest, the waits for locks. */
GArray *samples_of_lock_stalls(struct view *view);
