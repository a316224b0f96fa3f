/* Where a process's resident memory lies, and who asked for it. The view's filters do not apply. */
#pragma once

#include "analyzer/view/view.h"

enum part {
    PART_HEAP,
    PART_OVERHEAD,
    PART_FREE,
    PART_MAPPED,
    PART_SHARED,
    PART_STACKS,
    PART_GLOBALS,
    PART_FILES,
    PART_INHERITED,
    PART_PROFILER,
    PART_UNKNOWN,
    PARTS
};

struct part_info {
    const char *name, *description;
};

extern const struct part_info parts[PARTS];

struct residence {
    const struct process *process;
    const struct point *point;   /* NULL if the resident size was never read */
    const struct census *census; /* the most like that point, or NULL */
    int64_t bytes[PARTS];        /* but for PART_PROFILER, they sum to the point's `program_rss_bytes` */
    int64_t absent_bytes;        /* of the heap */
    int64_t still_shared_bytes;  /* of PART_INHERITED; NONE if there is none, or if that is not known */
    int64_t missed_bytes;        /* by which a peak exceeded the point; it is in no part */
};

/* One site's resident bytes of one part. */
struct holding {
    const struct location *location;
    const char *place; /* view_place */
    int32_t stack;
    enum part part;
    int64_t bytes;
};

/* At the point where the program had most in RAM, and at the last. Of several within 0.5% of the most, the one that
 * lasted longest stands. */
struct residence residence_largest(const struct process *process);
struct residence residence_last(const struct process *process);

/* The process's resident peak, divided as far as residence_largest tells. */
struct residence residence_peak(const struct process *process);

/* All but libprof's own. */
static inline int64_t residence_own_bytes(const struct residence *residence) {
    return residence->point ? residence->point->program_rss_bytes + residence->missed_bytes : 0;
}

/* A new array of struct holding, the largest first. */
GArray *residence_holdings(struct view *view, const struct residence *residence);

bool residence_is_of_glibc(const struct process *process);
