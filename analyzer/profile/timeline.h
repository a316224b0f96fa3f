/* Moments of a process's timeline of memory. */
#pragma once

#include "analyzer/profile/profile.h"

static inline int64_t point_total_bytes(const struct point *point) {
    return point->heap_bytes + point->mapped_bytes;
}

/* The point at which heap and mappings together were largest, or NULL. The joint peak itself is in `process->peaks`. */
const struct point *timeline_largest_point(const struct process *process);

/* The sum over the heap's rows. */
int64_t timeline_heap_peak_bytes(const struct process *process);

/* The latest census that went through the blocks, if the heap was then as it is at that point; else NULL. */
const struct census *timeline_thorough_census(const struct process *process, const struct point *point);

/* The longest time between two points that overlaps a stretch. */
int64_t timeline_resolution_ns(const struct process *process, int64_t from_ns, int64_t to_ns);
