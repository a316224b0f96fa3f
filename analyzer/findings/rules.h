/* Private to the files that make findings. Each rule appends to `list`, an array of struct finding. */
#pragma once

#include "analyzer/base/thresholds.h"
#include "analyzer/figures/sites.h"
#include "analyzer/findings/findings.h"

enum { MOST_OF_A_KIND = 3 };

static inline GArray *findings_create(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct finding));
}

/* Notes that the finding's figures include that process's, or those of the samples' processes. */
void finding_add_process(struct finding *finding, const struct process *process);
void finding_add_processes(struct finding *finding, const GArray *samples);

/* These set its `function` and `thread`. */
void finding_blame(struct finding *finding, struct view *view, const struct thread *thread, int32_t stack);
void finding_blame_site(struct finding *finding, struct view *view, const struct site *site);

/* For a finding about all of its `metric`, which must have data. Also notes the processes. */
struct site_share finding_blame_top_site(struct finding *finding, struct view *view);

void findings_add_cycles(struct view *view, GArray *list);

/* These two set `saving_ns`. */
void findings_add_spikes(struct view *view, GArray *list);
void findings_add_causes(struct view *view, GArray *list);

/* A program that hardly ran was slow because of what looks idle. */
void findings_add_idleness(struct view *view, GArray *list);

void findings_add_unexplained(struct view *view, GArray *list);
void findings_add_cpu(struct view *view, GArray *list);

void findings_add_leak(struct view *view, GArray *list);
void findings_add_peak(struct view *view, GArray *list, int64_t least_bytes);

/* Lost or kept memory that was never touched is no fault: it goes to `untouched`, and then among the costs. */
void findings_add_memory_faults(struct view *view, GArray *list, GArray *untouched);
void findings_add_memory_costs(struct view *view, GArray *list, const GArray *untouched);

/* These two are of one whole process, and return whether they found any. */
bool findings_add_growth(struct view *view, GArray *list, const struct process *process);
bool findings_add_fragmentation(struct view *view, GArray *list, const struct process *process);
