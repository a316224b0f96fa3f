/* Completes a process that has been read with the rows that follow from its tables. */
#pragma once

#include "analyzer/profile/profile.h"

#define SMALLER_STACKS "[smaller stacks]"

/* Adds a stack of the marker and the two innermost frames of another, and returns it. */
int32_t derive_inner_frames(struct process *process, const char *marker, int32_t stack);

/* Adds a stack of one marker, and returns it. */
int32_t derive_marker_stack(struct process *process, const char *marker);

/* Adds a stack that ends in the marker for each of the int32_t `parents`, which may be NONE, and returns the first. */
int32_t derive_leaves(struct process *process, const char *marker, const GArray *parents);

/* Makes each lock's blame sum to its wait, and fills the tables that are not stored. Call it again after a change. */
void derive_tables(struct process *process);

/* Part of derive_tables. Call it again when `peak_rss_bytes` changes. */
void derive_resident(struct process *process);

/* In a process that was attached to, a lock may have been taken unseen. Its mutex then says who holds it. */
void derive_earlier_holds(struct process *process);
