#pragma once

#include "analyzer/diff/diff.h"

/* The stacks of every metric, as `Profile` in js/types.js describes them, for numbers_dump. `diff` may be NULL;
 * otherwise `view` is its new side, and each stack has both values. */
json_t *html_data(struct view *view, const struct diff *diff);

/* A list of `Distribution`. */
json_t *html_histograms(struct view *view);

static inline const char *html_unit(enum unit unit) {
    return unit == UNIT_BYTES ? "bytes" : unit == UNIT_NS ? "ns" : "count";
}
