/* What the leak scan found besides the totals: cycles of lost blocks, and lost mappings. */
#pragma once

#include "analyzer/figures/sites.h"

/* The lost cycles whose blocks come from the same sites. */
struct leak_cycle {
    GPtrArray *sites; /* of the blocks that form them, as sites_rank gives them; the values count blocks */
    int64_t count;    /* of cycles */
    int64_t bytes;    /* with all that hangs on them */
};

/* A new array of struct leak_cycle pointers, the largest first, from samples of a metric of leaks. */
GPtrArray *lost_cycles(struct view *view, const GArray *leaks);

/* It is no public metric: `mapped-bytes` is the one to limit. */
extern const struct metric lost_mappings_metric;

/* A new array of the sites of mappings that nothing points to. Empty if they are too small to mention. */
GPtrArray *lost_mappings(struct view *view);
