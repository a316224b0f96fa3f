/* Making a profile. The build defines BUILDS_PROFILE only for the stages that read, complete and cut one. */
#pragma once

#include "analyzer/profile/profile.h"

#ifndef BUILDS_PROFILE
#error "Later stages may not change a profile."
#endif

/* Takes `names`. */
struct profile *profile_create(struct names *names, GDestroyNotify destroy_names);

/* An empty one that has what `model` says of the run. */
struct profile *profile_create_like(const struct profile *model);

/* Takes the process. Of two with one id, the later moment stays. */
void profile_add_process(struct profile *profile, struct process *process);
void profile_remove_process(struct profile *profile, unsigned index);
void profile_set_aside(struct profile *profile, unsigned index); /* as a partner */

/* Empties it for another reading, and returns a new array of the processes that it had. */
GPtrArray *profile_take_processes(struct profile *profile);

/* Also sets each process's offset. */
void profile_sort(struct profile *profile);
const struct module *profile_intern_module(struct profile *profile, const struct module *module);
void profile_warn(struct profile *profile, const char *format, ...) G_GNUC_PRINTF(2, 3);

struct process *process_create(void);
void process_destroy(struct process *process);

/* For a cut. It must not outlive the original. */
struct process *process_copy(const struct process *process);

/* Adds a stack of one marker, and returns it. */
int32_t process_add_marker(struct process *process, const char *marker);

/* Replaces a table with a GArray of struct row, which it takes. */
void process_set_rows(struct process *process, enum table table, GArray *rows);
