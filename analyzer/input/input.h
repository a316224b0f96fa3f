/* Turns the PROFILE arguments and --pid into one merged profile. */
#pragma once

#include "analyzer/document/document.h"
#include "analyzer/ledger/snapshot.h"
#include "analyzer/names/names.h"

/* All zero is the default. */
struct input_options {
    struct names_options names;
    GRegex *process, *ignore_process; /* matched against the program's name and its command line */
    int pid;                          /* a running process to read as well, or 0 */
    int64_t duration_ns;              /* for which that is watched; 0 to read all that it has */
    int64_t from_ns, to_ns;           /* the stretch of the run to keep; the second is 0 for its end */
    gboolean alone;                   /* a file is read without its run's others; see siblings.h */
    bool keep_sources;                /* see process.source_text */
};

/* `paths` are files and folders, NULL-terminated. A profile with no process is an error. */
struct profile *input_load(const char *const *paths, const struct input_options *options, GError **error);

/* An empty profile, to which the functions below add. */
struct profile *input_create(const struct input_options *options);

/* Puts the processes in order, once all have been added. */
void input_finish(struct profile *profile);

/* Empties it for another reading, and returns a new array of the processes that it had. Its names stay. */
GPtrArray *input_take_processes(struct profile *profile);

/* Adds one profile file. */
bool input_read_file(struct profile *profile, const char *path, GError **error);
bool input_read_live(struct profile *profile, int pid, GError **error);
bool input_read_snapshot(struct profile *profile, const struct snapshot *snapshot, GError **error);
bool input_read_stream(struct profile *profile, FILE *stream, const char *name, GError **error);

/* Looks at the first bytes, and rewinds. */
bool input_starts_as_profile(FILE *stream);

/* Whether it passes --process and --ignore-process. */
bool input_keeps_process(const struct input_options *options, const struct process *process);
