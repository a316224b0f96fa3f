/* Private to the files that write findings. */
#pragma once

#include "analyzer/base/words.h"
#include "analyzer/figures/sites.h"
#include "analyzer/findings/findings.h"

enum { MAX_OF_A_KIND = 3 };

struct findings {
    struct view *view;
    GArray *list;
    GString *text;                 /* the sentence being written */
    const char *function, *thread; /* its culprit */
    const struct process *process;
    int64_t saving_ns; /* and what its cure could save */
    struct link chain[FINDING_LINKS];
};

#define SAY(findings, ...) g_string_append_printf((findings)->text, __VA_ARGS__)

static inline void accuse(struct findings *findings, const struct thread *thread, int32_t stack) {
    const struct function *function = view_site(findings->view, thread->process, stack)->function;
    findings->process = thread->process;
    findings->function = function->kind == FUNCTION_MARKER ? NULL : view_function_label(findings->view, function);
    findings->thread = thread == &thread->process->nobody ? NULL : view_role_label(findings->view, thread);
}

static inline void conclude(struct findings *findings, const char *kind, const struct metric *metric) {
    struct finding finding = {kind,
                              metric,
                              findings->process,
                              words_intern_exact(findings->text->str),
                              findings->function,
                              findings->thread,
                              .saving_ns = findings->saving_ns};
    memcpy(finding.chain, findings->chain, sizeof(finding.chain));
    memset(findings->chain, 0, sizeof(findings->chain));
    g_array_append_val(findings->list, finding);
    findings->function = findings->thread = NULL;
    findings->process = NULL;
    findings->saving_ns = 0;
    g_string_truncate(findings->text, 0);
}

static inline void accuse_site(struct findings *findings, const struct site *site) {
    accuse(findings, site_heaviest(site)->thread, site_heaviest(site)->stack);
}

/* Ends a sentence with the top site of a metric that has data. */
void conclude_with_site(struct findings *findings, const char *kind, const struct metric *metric, const char *link);

/* " in redis-server (pid 12)", if the profile has several. */
static inline void say_process(struct findings *findings, const struct process *process) {
    findings->process = process;
    if (findings->view->profile->processes->len > 1)
        SAY(findings, " in %s (pid %" G_GINT64_FORMAT ")", process->program, process->pid);
}

void findings_add_hangs(struct findings *findings);
void findings_add_cycles(struct findings *findings);

/* These two set `saving_ns`. */
void findings_add_spikes(struct findings *findings);
void findings_add_causes(struct findings *findings);

/* A program that hardly ran was slow because of what looks idle. */
void findings_add_idleness(struct findings *findings);

/* Time off the CPU outside wrapped calls. */
void findings_add_unwrapped(struct findings *findings);

void findings_add_memory_faults(struct findings *findings);
void findings_add_memory_costs(struct findings *findings);
void findings_add_peak(struct findings *findings, int64_t least_bytes);

/* These two are of one whole process, and return whether they found any. */
bool findings_add_growth(struct findings *findings, const struct process *process);
bool findings_add_fragmentation(struct findings *findings, const struct process *process);
