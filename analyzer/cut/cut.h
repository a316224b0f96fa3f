/* Makes a new profile of a stretch of a run. Its warnings say what could not be cut, and how fine the cut is. */
#pragma once

#include "analyzer/profile/profile.h"

/* By the history, with times from the start of the run. `to_ns` is 0 for its end. Fails if no process ran then. */
struct profile *cut_to_stretch(const struct profile *whole, int64_t from_ns, int64_t to_ns, GError **error);

/* What a process has gained since an earlier reading of it. */
struct profile *cut_since(const struct profile *later, const struct process *before);
