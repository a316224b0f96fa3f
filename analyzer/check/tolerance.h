/* How far a figure may rise above its baseline. */
#pragma once

#include "analyzer/check/baseline.h"

struct tolerance {
    enum { TOLERANCE_UNSET, TOLERANCE_PERCENT, TOLERANCE_AMOUNT } kind;
    double percent;
    int64_t amount;
};

/* All zero is the default: 5% for every metric. */
struct tolerances {
    struct tolerance general; /* an amount is in bytes */
    struct tolerance own[COMPARED];
};

/* Takes "5%", "1MiB" or METRIC=VALUE. */
bool tolerances_add(struct tolerances *tolerances, const char *text, GError **error);

/* The most that a metric of this program may come to. `error_bytes` bounds a peak that threads made inexact. Both
 * runs have that error, so by default there is room for it twice, or a small heap could never be judged. */
int64_t tolerances_limit(const struct tolerances *tolerances, const struct baseline_program *program,
                         enum compared index, int64_t error_bytes);
