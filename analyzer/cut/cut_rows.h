/* Private to the cut: the tables that add up over time, and the levels of memory. */
#pragma once

#include "analyzer/profile/profile.h"

/* Scales the rows to the process's `from_ns` and `to_ns`, and notes the periods that had to be split. */
void cut_rows_by_history(struct process *process);

void cut_rows_since(struct process *process, const struct process *before);

/* Cuts the timeline, and takes the peaks and what was live at the end from it. Call it after the rows are cut. */
void cut_levels(struct process *process, int64_t whole_peak_bytes);
