/* What keeps a profile from being judged. Each function returns a phrase for the caller to free, or NULL.
 * With `partial`, the user has accepted a run that failed or that was recorded in part. */
#pragma once

#include "analyzer/model/view.h"

/* Of the profile as a whole. `paths` are the arguments that it was read from. */
char *doubts_of_folders(const struct profile *profile, const char *const *paths);
char *doubts_of_endings(const struct profile *profile);
char *doubts_of_absences(const struct profile *profile); /* only if no process was filtered out */
char *doubts_of_filters(struct view *view);

/* Of one metric over a list of processes. `scope` says whether threads and stacks must be told apart. */
struct scope;
char *doubts_of_metric(const GPtrArray *processes, const struct metric *metric, const struct scope *scope,
                       bool partial);
