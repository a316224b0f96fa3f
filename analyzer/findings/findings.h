/* What the profile has to say, in plain sentences. */
#pragma once

#include "analyzer/view/view.h"

enum { FINDING_LINKS = 6 };

/* One thread of a chain of waits. */
struct link {
    const struct thread *thread; /* NULL past the chain's end */
    const char *name;            /* of its team */
    int32_t stack;               /* NONE for all of its running */
    int kind;
    const char *lock; /* that it waits for, or NULL */
    int64_t time_ns;
};

struct finding {
    const char *kind;                 /* docs/analyzer.md lists them */
    const struct metric *metric;      /* that shows more of it, or NULL */
    const struct process *process;    /* that it is about; NULL if it is about several */
    const char *text;                 /* interned */
    const char *function, *thread;    /* the code to change; NULL when none is named */
    int64_t saving_ns;                /* of the run, for a finding that is ranked by it; else 0 */
    struct link chain[FINDING_LINKS]; /* each waits for the next */
};

/* A new array of struct finding, the gravest first. */
GArray *findings_collect(struct view *view);

/* The text of the first finding about a deadlock or a hang, or NULL. */
const char *findings_of_hang(struct view *view);
