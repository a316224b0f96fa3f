/* Waiting that may or may not be for a lock. A limit on lock waits that it could break cannot pass. */
#pragma once

#include "analyzer/check/limits.h"
#include "analyzer/view/view.h"

/* If such waiting could raise the limit's figure by more than `room`, a phrase for the caller to free; else NULL. */
char *unclassified_doubt(struct view *view, const GPtrArray *processes, const struct limit *limit, int64_t room);
