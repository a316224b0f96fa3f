/* What a process's timeline tells. It is of the whole process: the view's filters do not apply. */
#pragma once

#include "analyzer/base/map.h"
#include "analyzer/model/view.h"

/* One site's bytes at each point of the timeline. */
struct layer {
    const struct location *location;
    const char *place; /* view_place */
    bool mapped;
    int64_t largest_bytes;
    UT_hash_handle hh; /* by place and mapped, while they are gathered */
    int64_t bytes[];
};

/* Where the resident memory of one point lies. */
struct residence {
    const struct point *point;
    int64_t held_bytes;      /* heap and mappings, as far as they can be in RAM */
    int64_t untouched_bytes; /* the rest of them */
    int64_t other_bytes;     /* private memory beyond them */
};

static inline int64_t memory_total_bytes(const struct point *point) {
    return point->heap_bytes + point->mapped_bytes;
}

/* A new array of the processes that have a timeline, by their joint peak, the largest first. */
GPtrArray *memory_processes(const struct profile *profile);

/* The point at which heap and mappings together were largest. */
const struct point *memory_joint_peak(const struct process *process);

/* At the point where the program had most in RAM; `point` is NULL if that was never read. */
struct residence memory_residence(const struct process *process);

/* A new array of struct layer pointers: by their largest value, or with `at` by their value at that point. */
GPtrArray *memory_layers(struct view *view, const struct process *process, const struct point *at);

/* The sum over the heap's rows. */
int64_t memory_heap_peak_bytes(const struct process *process);
