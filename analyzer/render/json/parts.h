/* The parts of --json. docs/analyzer.md describes every key; a key that has been released keeps its meaning. */
#pragma once

#include "analyzer/causes/hangs.h"
#include "analyzer/figures/sites.h"
#include "analyzer/figures/slices.h"

static inline void json_part_set_integer(json_t *object, const char *key, int64_t value) {
    json_object_set_new(object, key, json_integer(value));
}

/* A list of the printable strings. */
json_t *json_part_strings(const GPtrArray *strings);

void json_part_print(const json_t *report, FILE *out);

/* Writes ASCII with no control characters. The flags are those of json_dumps. */
void json_part_dump(const json_t *value, size_t flags, FILE *out);

/* A stack's function names, outermost first. */
json_t *json_part_functions(struct view *view, const struct process *process, int32_t stack);

/* The top sites of these samples, or of those of a lock. */
json_t *json_part_sites(struct view *view, const GArray *samples, const struct metric *metric);
json_t *json_part_ranked_sites(struct view *view, const GPtrArray *sites, const struct metric *metric);
json_t *json_part_histogram(const struct histogram *histogram);

/* Null, or who it was and where. */
json_t *json_part_cause(struct view *view, const struct cause *cause);

json_t *json_part_threads(struct view *view, const struct hangs *hangs);
json_t *json_part_deadlocks(struct view *view, const struct hangs *hangs);
json_t *json_part_lock_order_cycle(struct view *view, const struct process *process, const GArray *cycle);
json_t *json_part_lock_order_cycles(struct view *view);
json_t *json_part_locks(struct view *view);
json_t *json_part_slowest_waits(struct view *view);
json_t *json_part_memory(struct view *view);
json_t *json_part_retainers(struct view *view);
json_t *json_part_leak_cycles(struct view *view, const GArray *leaks);
json_t *json_part_lost_mappings(struct view *view);
json_t *json_part_counters(struct view *view);
