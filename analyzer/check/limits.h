/* Fixed limits, from --max and from budget files. */
#pragma once

#include "analyzer/profile/metric.h"

/* The part of a run that a figure is about. Each is a whole name in which `*` stands for any text, or NULL for all. */
struct scope {
    const char *function, *thread, *process; /* printable and interned */
};

struct limit {
    const struct metric *metric;
    int64_t max;
    struct scope scope;
    bool optional; /* a scope that matches nothing counts as zero */
};

#define LIMITS_EACH(array, each) ARRAY_EACH (const struct limit, array, each)

/* A size, a count or a time, as the unit asks. */
bool limits_parse_amount(enum unit unit, const char *text, int64_t *amount, GError **error);

/* Splits METRIC=VALUE; `value` then points into the text. */
const struct metric *limits_split(const char *text, const char **value, GError **error);

/* These add to an array of struct limit. */
bool limits_add_option(GArray *limits, const char *text, GError **error);
bool limits_add_budget(GArray *limits, const char *path, GError **error);
