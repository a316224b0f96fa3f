#pragma once

#include "analyzer/model/view.h"

/* The stacks of every metric, as `Profile` in web/types.js describes them. With `before`, which may be NULL, each
 * stack has both values. */
json_t *html_data(struct view *before, struct view *view);

/* A list of `Distribution`. */
json_t *html_histograms(struct view *view);

static inline const char *html_unit(enum unit unit) {
    return unit == UNIT_BYTES ? "bytes" : unit == UNIT_NS ? "ns" : "count";
}
