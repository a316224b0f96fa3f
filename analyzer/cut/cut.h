/* Cuts a profile to a stretch of its run. Each says in a warning what it could not cut, and how finely. */
#pragma once

#include "analyzer/profile/profile.h"

/* By the history, with times from the start of the run. `to_ns` is 0 for its end. Fails if no process ran then. */
bool cut_to_stretch(struct profile *profile, int64_t from_ns, int64_t to_ns, GError **error);

/* Leaves what a process has gained since an earlier reading of it. */
void cut_since(struct profile *profile, struct process *process, const struct process *before);
