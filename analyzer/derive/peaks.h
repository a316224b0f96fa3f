/* Works out `process->peaks` from the recorded peaks and the timeline, which differ a little from each other. */
#pragma once

#include "analyzer/profile/build.h"

/* For a process that has just been read. It also sets the inferred fields of the points. */
void peaks_derive(struct process *process);

/* For a cut, whose peaks are those of the points that it has left. */
void peaks_narrow(struct process *process);

/* Completes the joint peak, and fills TABLE_JOINT_PEAK and TABLE_RESIDENT. Call it after either of those. */
void peaks_derive_tables(struct process *process);

/* For a peak of RSS that only another process saw. */
void peaks_raise_resident(struct process *process, int64_t bytes);

/* Appends a row that has only a stack and `heap.peak_bytes`. */
void peaks_add_row(GArray *rows, int32_t stack, int64_t bytes);
