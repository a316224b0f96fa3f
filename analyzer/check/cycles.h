/* The cycles behind a broken limit: of locks, or of lost blocks. */
#pragma once

#include "analyzer/check/verdict.h"

/* Fills the result's `cycle_lines` and `cycles` with at most so many of those among its samples. */
void cycles_describe(struct result *result, struct view *view, const GArray *samples, unsigned most);

/* Why more cycles of locks may exist than the metric counts, or NULL. The caller frees it. */
char *cycles_doubt(struct view *view, const GPtrArray *processes, const struct metric *metric);
