/* A profile's processes and leaks, grouped by names that outlast a rebuild. */
#pragma once

#include "analyzer/view/view.h"

struct program {
    const char *name;
    GPtrArray *runs; /* for each run that it took part in, a list of its processes */
};

/* A new list of struct program, sorted by name. With `by_command`, the name has the arguments too. */
GPtrArray *programs_group(const struct profile *profile, bool by_command);

/* Whether more than one thread allocated in any of these processes. */
bool programs_are_threaded(const GPtrArray *processes);

/* The function that a leak is charged to, and the nearest other one that called it. Interned. */
struct leak_site {
    const struct location *location;
    const char *function, *caller; /* the caller may be NULL */
    const char *name;              /* "function < caller" */
};

struct leak_site programs_leak_site(struct view *view, const struct sample *sample);
