/* Private to the files that write findings. */
#pragma once

#include "analyzer/base/words.h"
#include "analyzer/model/findings.h"

enum { MAX_OF_A_KIND = 3 };

struct findings {
    struct view *view;
    GArray *list;
    GString *text;                 /* the sentence being written */
    const char *function, *thread; /* its culprit */
    GPtrArray *explained;          /* places that a finding has named as a cause */
};

#define SAY(findings, ...) g_string_append_printf((findings)->text, __VA_ARGS__)

static inline void accuse(struct findings *findings, const struct thread *thread, int32_t stack) {
    const struct function *function = view_site(findings->view, thread->process, stack)->function;
    findings->function = function->kind == FUNCTION_MARKER ? NULL : view_function_label(findings->view, function);
    findings->thread = thread == &thread->process->nobody ? NULL : view_thread_label(findings->view, thread);
}

static inline void conclude(struct findings *findings, const char *kind, const struct metric *metric) {
    g_array_append_vals(
        findings->list,
        &(struct finding){kind, metric, words_intern_exact(findings->text->str), findings->function, findings->thread},
        1);
    findings->function = findings->thread = NULL;
    g_string_truncate(findings->text, 0);
}

void findings_add_hangs(struct findings *findings);

/* The spikes that are large enough to lead the report, or the others. */
void findings_add_spikes(struct findings *findings, const GArray *slowest, bool leading);

/* Time off the CPU outside wrapped calls. */
void findings_add_unwrapped(struct findings *findings);
