/* The processes that outlive their parents in a command's tree. As their subreaper the analyzer inherits them, and so
 * knows of each, even one that has not yet loaded the library. */
#pragma once

#include "analyzer/launch/child.h"

#include <glib.h>

/* The caller sets the first two; the rest starts as zero. */
struct orphans {
    bool (*matters)(const void *context, int pid); /* whether to wait for it */
    const void *context;
    GArray *strangers; /* children that the analyzer had before */
};

/* Before the command starts. */
void orphans_adopt(struct orphans *orphans, struct child *child);

/* Once the command has been reaped, waits a few seconds at most for those that matter. A signal ends the wait. */
void orphans_await(struct orphans *orphans, const struct child *child, struct tree *tree, struct plan_server *plans);

void orphans_deinit(struct orphans *orphans);
