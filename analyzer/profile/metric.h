/* What can be measured per stack. A new metric is a row of the table in metric.c. */
#pragma once

#include "analyzer/profile/profile.h"

enum metric_id {
    METRIC_ALLOC_BYTES,
    METRIC_ALLOC_COUNT,
    METRIC_PEAK_BYTES,
    METRIC_LIVE_BYTES,
    METRIC_LIVE_COUNT,
    METRIC_LEAK_BYTES,
    METRIC_LEAK_COUNT,
    METRIC_TEMP_COUNT,
    METRIC_MAPPED_BYTES,
    METRIC_BLOCKED,
    METRIC_LOCK_WAIT,
    METRIC_LOCK_WAIT_COUNT,
    METRIC_LOCK_BLAME,
    METRIC_WAKE_BLAME,
    METRIC_CPU,
    METRIC_WALL,
    METRIC_POOL_ALLOC_BYTES,
    METRIC_POOL_LIVE_BYTES,
    METRIC_PEAK_TOTAL_BYTES,
    METRIC_PEAK_RSS_BYTES,
    METRIC_PEAK_PSS_BYTES,
    METRIC_LOCK_ORDER_CYCLES,
    METRIC_LEAK_ROOT_BYTES,
    METRIC_RETAINED_BYTES,
    METRIC_PINNED_BYTES,
    METRIC_COPY_ON_WRITE_BYTES,
    METRICS
};

#define METRIC_BIT(id) (UINT32_C(1) << (id))
G_STATIC_ASSERT(METRICS < 32);

struct metric_source {
    enum table table;
    size_t offset; /* of the amount in struct row; 0 ends the list */
    bool locks_only;
};

struct metric {
    const char *name, *title, *description;
    const char *event; /* that records it; but see metric_is_of_pools */
    enum unit unit;
    struct metric_source sources[3];
    bool largest_process; /* processes do not add up: the largest one stands for all */
    bool at_root;         /* a row counts at its other stack, if it has one */
    bool has_no_threads;
    bool is_total;  /* it has no stacks either */
    bool is_of_run; /* nor processes: one of them holds it for the run */
    struct {
        const char *noun; /* NULL when no count goes with the value */
        size_t offset;    /* in struct row */
    } count;
};

extern const struct metric metrics[METRICS];

/* The error names the nearest metric. */
const struct metric *metric_find(const char *name, GError **error);

/* No event records these: a process has them if it calls PROF_MEM_ALLOC. */
static inline bool metric_is_of_pools(const struct metric *metric) {
    return metric->sources[0].table == TABLE_POOLS;
}

static inline bool metric_is_of_memory(const struct metric *metric) {
    return metric->unit != UNIT_NS && metric->sources[0].table != TABLE_WAITS &&
           metric->sources[0].table != TABLE_CYCLES;
}

static inline bool metric_is_of_lock_waits(const struct metric *metric) {
    return metric->sources[0].locks_only || metric->sources[0].table == TABLE_HOLDERS;
}

/* Whether the leak scan finds it. */
static inline bool metric_is_of_scan(const struct metric *metric) {
    return metric->sources[0].table == TABLE_LEAKS || metric->sources[0].table == TABLE_RETAINED;
}

/* Whether it counts blocks of the heap, or memory that goes with them. */
static inline bool metric_is_of_blocks(const struct metric *metric) {
    return metric->sources[0].table == TABLE_HEAP || metric->sources[0].table == TABLE_PINNED ||
           metric_is_of_scan(metric);
}

/* Why a process that had the metric's event on has no figure, as a clause; else NULL. And the first such process. */
const char *metric_missed_because(const struct metric *metric, const struct process *process);
const struct process *metric_missed_in(const struct metric *metric, const struct profile *profile);

/* Whether the process measured the metric; or whether any process did. */
bool metric_recorded_by(const struct metric *metric, const struct process *process);
bool metric_recorded(const struct metric *metric, const struct profile *profile);

/* False if the process was cut, and the stretch has no value of the metric; or none by thread. */
static inline bool metric_survives_cut(const struct metric *metric, const struct process *process, bool by_thread) {
    uint32_t lost = process->cut.unknown | (by_thread ? process->cut.threadless : 0);
    for (int id = 0; lost && id < METRICS; id++)
        if (metric == &metrics[id])
            return !(lost & METRIC_BIT(id));
    return true; /* also for an analysis's own metric, which is not in the table */
}

/* "record it with LIBPROF_EVENTS=+leaks". Interned. */
const char *metric_recording_advice(const struct metric *metric);

/* The whole number that folded stacks show: bytes, calls or microseconds. */
int64_t metric_folded_value(const struct metric *metric, int64_t value);
