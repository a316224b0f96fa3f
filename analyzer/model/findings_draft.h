/* Private to the files that write findings. */
#pragma once

#include "analyzer/base/words.h"
#include "analyzer/model/findings.h"

enum { MAX_OF_A_KIND = 3 };

struct findings {
    struct view *view;
    GArray *list;
    GString *text;        /* the sentence being written */
    GPtrArray *explained; /* places that a finding on a lock has named */
};

#define SAY(findings, ...) g_string_append_printf((findings)->text, __VA_ARGS__)

static inline void conclude(struct findings *findings, const char *kind, const struct metric *metric) {
    g_array_append_vals(findings->list, &(struct finding){kind, metric, words_intern_exact(findings->text->str)}, 1);
    g_string_truncate(findings->text, 0);
}

void findings_add_hangs(struct findings *findings);
