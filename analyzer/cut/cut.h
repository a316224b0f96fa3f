/* Makes a new profile of a part of a run. Its warnings say what could not be cut, and how fine the cut is. */
#pragma once

#include "analyzer/profile/profile.h"

/* By the history, with times from the start of the run. `to_ns` is 0 for its end. Fails if no process ran then. */
struct profile *cut_to_stretch(const struct profile *whole, int64_t from_ns, int64_t to_ns, GError **error);

/* Some of a profile's processes, or earlier readings of them. It borrows them. */
struct profile *cut_to_processes(const struct profile *profile, void *const *processes, size_t count);

/* What a process has gained since an earlier reading of it. */
struct profile *cut_since(const struct profile *later, const struct process *before);
