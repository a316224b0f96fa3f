/* What a reader of the figures must know about them. */
#pragma once

#include "analyzer/view/view.h"

/* A new array of printable sentences. Call it after the frames of the output have been named.
 * Shares of unnamed code are given for `metric`, or with NULL for the main metric in which they are largest. */
GPtrArray *warnings_collect(struct view *view, const struct metric *metric);

/* "no data for METRIC", why, and the metrics that have some; or NULL when it has data. */
char *warnings_no_data(struct view *view, const struct metric *metric);
