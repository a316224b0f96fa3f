/* A profile's processes and leaks, grouped by names that outlast a rebuild. */
#pragma once

#include "analyzer/view/view.h"

struct program {
    const char *name;
    GPtrArray *runs; /* for each run that it took part in, a list of its processes */
};

struct grouping {
    bool by_command;   /* a name has the arguments too */
    bool keeps_hashes; /* as a stored baseline may */
};

/* A new list of struct program, sorted by name. */
GPtrArray *programs_group(const struct profile *profile, struct grouping grouping);

/* cargo ends a test program's name with a hash of its version, compiler and flags. This takes it off the first word,
 * and returns the same pointer if there is none. */
const char *programs_without_hash(const char *name);

/* A name for the program at this path that outlasts a rebuild, such as "app" or "demo:src/lib.rs". Free it. */
char *programs_name_of_file(const char *path);

/* Whether more than one thread allocated in any of these processes. */
bool programs_are_threaded(const GPtrArray *processes);

/* The function that a leak is charged to, and the nearest other one that called it. Interned. */
struct leak_site {
    const struct location *location;
    const char *function, *caller; /* the caller may be NULL */
    const char *name;              /* "function < caller" */
};

struct leak_site programs_leak_site(struct view *view, const struct sample *sample);

/* One of them that holds peak-pss-bytes for its run, or NULL. */
const struct process *programs_find_run(const GPtrArray *processes);
