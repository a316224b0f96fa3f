/* What a process's timeline tells. It is of the whole process: the view's filters do not apply. */
#pragma once

#include "analyzer/base/map.h"
#include "analyzer/view/view.h"

/* One site's bytes at each point of the timeline. */
struct layer {
    const struct location *location;
    const char *place; /* view_place */
    bool mapped;
    int32_t stack; /* one of its own */
    int64_t largest_bytes;
    UT_hash_handle hh; /* by place and mapped, while they are gathered */
    int64_t bytes[];
};

static inline int64_t memory_total_bytes(const struct point *point) {
    return point->heap_bytes + point->mapped_bytes;
}

/* A new array of the processes that have a timeline, by their joint peak, the largest first. */
GPtrArray *memory_processes(const struct profile *profile);

/* The point at which heap and mappings together were largest. */
const struct point *memory_joint_peak(const struct process *process);

/* A new array of struct layer pointers: by their largest value, or with `at` by their value at that point. */
GPtrArray *memory_layers(struct view *view, const struct process *process, const struct point *at);

/* The sum over the heap's rows. */
int64_t memory_heap_peak_bytes(const struct process *process);

/* The latest census that went through the blocks, if the heap was then as it is at that point; else NULL. */
const struct census *memory_thorough_census(const struct process *process, const struct point *point);
