/* Compares a run with a baseline that was saved under a shorter list of wrappers.
 *
 * Such a baseline charges costs to functions that are wrappers today. It has no stacks, so those costs cannot be moved
 * to the callers. Instead, the functions that it names stay sites while it is compared. Which list it was saved under
 * need not be known, so this serves a list that a release or the user has extended. */
#pragma once

#include "analyzer/check/baseline.h"

struct migration {
    struct view *view; /* whose sites are the baseline's */
    GHashTable *kept_sites;
};

/* `processes` are one run of the program. The migration must not outlive the view. */
struct migration migration_create(struct view *view, const struct baseline_program *before, const GPtrArray *processes);
void migration_deinit(struct migration *migration);
typedef struct migration Migration;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Migration, migration_deinit)
