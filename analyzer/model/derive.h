/* Completes a process that has been read with the rows that follow from its tables. */
#pragma once

#include "analyzer/model/profile.h"

/* Adds a stack of one marker, and returns it. */
int32_t derive_marker_stack(struct process *process, const char *marker);

/* Makes each lock's blame sum to its wait, and fills TABLE_WAKES. */
void derive_tables(struct process *process);

/* Part of derive_tables. Call it again when `peak_rss_bytes` changes. */
void derive_resident(struct process *process);
