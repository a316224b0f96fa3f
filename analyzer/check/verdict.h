/* What `check` found: a result for each limit. Strings are printable and interned. */
#pragma once

#include "analyzer/check/tolerance.h"
#include "analyzer/diff/changes.h"

/* In rising order: the worst one is the verdict's. */
enum outcome { OUTCOME_PASSED, OUTCOME_FAILED, OUTCOME_UNJUDGED, OUTCOMES };

enum result_kind { RESULT_LIMIT, RESULT_BASELINE, RESULT_LEAK_SITES };

enum { CULPRIT_PATHS = 3 };

struct caller_path {
    const char *text; /* the nearest caller first */
    int64_t value;
};

struct culprit {
    struct change change;                    /* it has an old amount only in a comparison with a baseline */
    const char *caller;                      /* of a leak site; or NULL */
    struct caller_path paths[CULPRIT_PATHS]; /* the largest */
    unsigned path_count;
    bool in_cycle; /* of lost blocks. It is then one line, and its value includes what hangs on the cycle. */
};

/* A line about a cycle behind a failure. */
struct cycle_line {
    const char *text;
    unsigned depth; /* 0 opens a cycle */
};

struct result {
    enum result_kind kind;
    enum outcome outcome;
    const struct metric *metric;
    struct scope scope;
    const char *reason; /* why it was not judged; else NULL */
    bool measured;      /* if not, `actual` means nothing */
    int64_t limit, actual, error;
    int64_t baseline_low, baseline_high; /* of RESULT_BASELINE */
    GArray *culprits;                    /* worst first; empty unless it failed */
    unsigned more_culprits;              /* that were left out */
    GArray *cycle_lines;                 /* of locks or of lost blocks; empty unless it failed */
    json_t *cycles;                      /* the same as data, or NULL */
};

struct verdict {
    GArray *results;
    GPtrArray *reasons; /* why nothing, or not everything, could be judged; the results have their own */
    GPtrArray *warnings;
    const GArray *suppressions; /* or NULL */
    const char *journal_folder; /* as in own_peak.h */
    bool broke_early;           /* see verdict_cut_short */
    bool partial;               /* as in doubts.h */
};

#define RESULTS_EACH(verdict, each) ARRAY_EACH (const struct result, (verdict)->results, each)
#define CULPRITS_EACH(result, each) ARRAY_EACH (const struct culprit, (result)->culprits, each)

struct verdict *verdict_create(void);
void verdict_destroy(struct verdict *verdict);
typedef struct verdict Verdict;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Verdict, verdict_destroy)

/* These free the text, and do nothing with NULL. */
void verdict_refuse(struct verdict *verdict, char *reason);
void verdict_warn(struct verdict *verdict, char *warning);

/* Adds a copy, and returns it. It is valid until the next one is added. */
struct result *verdict_add(struct verdict *verdict, const struct result *result);

/* For a run that failed, or has not ended. A limit that was already broken stays so whatever would have followed, and
 * decides the verdict. No other is judged. Frees the reason. */
void verdict_cut_short(struct verdict *verdict, char *reason);

enum outcome verdict_outcome(const struct verdict *verdict);
unsigned verdict_count(const struct verdict *verdict, enum outcome outcome);

/* Leaves the result unjudged, and frees the reason. Returns false for NULL. */
bool result_refuse(struct result *result, char *reason);

/* Compares a figure with the result's limit. */
void result_judge(struct result *result, const struct figure *figure);

/* The verdict's culprits point into the view's profile. */
void verdict_judge_limits(struct verdict *verdict, struct view *view, const GArray *limits);

/* With `filtered`, the user has left some processes out, so programs may be missing. */
void verdict_judge_baseline(struct verdict *verdict, struct view *view, const struct baseline *baseline,
                            const struct tolerances *tolerances, bool filtered);
