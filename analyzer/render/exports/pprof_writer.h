/* Builds pprof's profile.proto. */
#pragma once

#include "analyzer/view/view.h"

#include <stdio.h>

struct pprof *pprof_create(struct view *view);

/* At most METRICS. The values that follow are of this type. */
void pprof_add_type(struct pprof *pprof, const char *name, enum unit unit);

/* `call` is of the view, and `thread` is interned. Values of one call and thread add up. */
void pprof_add_value(struct pprof *pprof, const struct call *call, const char *thread, int64_t value);

struct pprof_facts {
    const char *default_type; /* or NULL */
    const char *period_type;
    enum unit period_unit;
    int64_t period;
    int64_t duration_ns; /* up to the view's end; 0 for all of the view's time */
};

/* Writes it, gzipped, and frees it. */
void pprof_finish(struct pprof *pprof, const struct pprof_facts *facts, FILE *out);
