/* What keeps a profile from being judged. Each function returns a phrase for the caller to free, or NULL.
 * With `partial`, the user has accepted a run that failed or that was recorded in part. */
#pragma once

#include "analyzer/view/view.h"

/* Of the profile as a whole. `paths` are the arguments that it was read from. */
char *doubts_of_folders(const struct profile *profile, const char *const *paths);
char *doubts_of_endings(const struct profile *profile);
char *doubts_of_absences(const struct profile *profile); /* only if no process was filtered out */
/* Without `is_whole_run`, the user has named files, and may have left out some on purpose. */
char *doubts_of_children(const struct profile *profile, bool is_whole_run);
char *doubts_of_filters(struct view *view);

/* Of one metric over a list of processes. `scope` says whether threads and stacks must be told apart. */
struct scope;
char *doubts_of_metric(const GPtrArray *processes, const struct metric *metric, const struct scope *scope,
                       bool partial);

/* Whether memory that libprof did not see could raise the metric by more than `room`. A baseline has none, but it has
 * peak-rss-bytes for what is neither heap nor mappings. */
enum { ROOM_OF_BASELINE = -1 };
char *doubts_of_unseen(struct view *view, const GPtrArray *processes, const struct metric *metric, int64_t room);

/* A sentence, if a limit on the metric leaves most of the memory free to grow. It does not change the verdict. */
char *doubts_of_heap_share(struct view *view, const GPtrArray *processes, const struct metric *metric);
