/* The parts of the page's data, which js/types.js describes. The analyzer decides what each row's site, lock and idle
 * part are, so that the page has only to add rows up. */
#pragma once

#include "analyzer/render/page/catalog.h"

/* All of it. `diff` may be NULL; otherwise `view` is its new side, and each row has both values. */
json_t *html_data(struct view *view, const struct diff *diff);

/* The run in equal steps, by which the page cuts it. `count` is 0 if it cannot. */
struct steps {
    int64_t start_ns, end_ns, step_ns;
    int count;
};

struct steps html_steps(const struct profile *profile);

/* An object with `tables` and `pieces`. */
json_t *html_tables(struct catalog *catalog, struct view *view, struct steps steps);

/* A list of `Slice`. */
json_t *html_waits(struct catalog *catalog, struct view *view);

/* The lines around the top sites, by place. */
json_t *html_sources(struct catalog *catalog, struct view *view);

/* A list of `Distribution`. */
json_t *html_histograms(struct view *view);

static inline const char *html_unit(enum unit unit) {
    return unit == UNIT_BYTES ? "bytes" : unit == UNIT_NS ? "ns" : "count";
}
