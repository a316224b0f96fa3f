/* What the profile has to say, in plain sentences. */
#pragma once

#include "analyzer/model/view.h"

struct finding {
    const char *kind;              /* docs/analyzer.md lists them */
    const struct metric *metric;   /* that shows more of it, or NULL */
    const char *text;              /* interned */
    const char *function, *thread; /* the code to change; NULL when none is named */
};

/* A new array of struct finding, the gravest first. */
GArray *findings_collect(struct view *view);
