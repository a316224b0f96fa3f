/* What a process's timeline tells. It is of the whole process: the view's filters do not apply. */
#pragma once

#include "analyzer/base/map.h"
#include "analyzer/profile/timeline.h"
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

/* For g_ptr_array_sort: the process that had more in RAM comes first. */
int memory_compare_processes(const void *left, const void *right);

/* A new array of the processes that have a timeline, in that order. */
GPtrArray *memory_processes(const struct profile *profile);

/* The process that holds peak-pss-bytes for the largest run; NULL if the view has no such figure. */
const struct process *memory_largest_run(const struct view *view);

/* A new array of struct layer pointers, by their largest value. */
GPtrArray *memory_layers(struct view *view, const struct process *process);

/* The same with the joint peak as the only point. */
GPtrArray *memory_joint_peak_layers(struct view *view, const struct process *process);
