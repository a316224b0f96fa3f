/* Gives all of a thread's lifetime a stack. The kernel says how much there is of each kind of time, and samples say
 * where. */
#pragma once

#include "analyzer/profile/build.h"

/* Makes TABLE_CPU_TIME and TABLE_OFF_CPU. With the wall event, the samples in them are scaled to the kernel's figures,
 * and there are rows for the run queue and for what has no sample. */
void wall_derive(struct process *process);
