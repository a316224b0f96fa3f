/* The last step in making a process: adds what follows from its records, and leaves the stored tables as they are. */
#pragma once

#include "analyzer/profile/build.h"

/* For a process that has just been read. */
void derive_process(struct process *process);

/* The part of that which a cut needs again. */
void derive_tables(struct process *process);
