/* Samples grouped by site: the line of the first function that is no wrapper. */
#pragma once

#include "analyzer/base/map.h"
#include "analyzer/figures/call_tree.h"

struct site {
    const struct location *location;
    const char *place; /* view_place */
    int kind;          /* of the waits, or the holder's state; KIND_OTHER for other metrics */
    int64_t value;
    GArray *samples;
    UT_hash_handle hh; /* by place and kind, while they are gathered */
};

/* A new array of struct site pointers, largest first. */
GPtrArray *sites_rank(struct view *view, const GArray *samples);
GPtrArray *sites_of_metric(struct view *view, const struct metric *metric);
int64_t sites_total(const GPtrArray *sites);

/* The sample that stands for the site where one thread or stack must be shown. */
const struct sample *site_heaviest(const struct site *site);

/* Allocations, blocks or waits behind the site's value; 0 for a metric that has no such count. */
int64_t site_count(const struct site *site, const struct metric *metric);

/* Of samples of leaks, the bytes that no other lost block points to. */
int64_t sites_direct_bytes(const GArray *samples);

/* The site's callers, nearest first and at most `depth` deep, sorted by total. Wrappers are passed over,
 * and so are a few unnamed frames before a named one, whose label then starts with "... ". */
struct call_tree *site_callers(struct view *view, const struct site *site, size_t depth);

/* The function that the site's heaviest thread was started in; NULL if that has no name. */
const struct function *site_start_function(struct view *view, const struct site *site);

/* For a site of waits, the sites that ended them, as sites_rank gives them. */
GPtrArray *site_wakers(struct view *view, const struct site *site);
