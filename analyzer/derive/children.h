/* What parents saw of their children, through the kernel's figures. */
#pragma once

#include "analyzer/profile/build.h"

/* What processes of these runs touched that left no profile, by their parents' account; 0 if that does not show.
 * Call it before any process is filtered out. */
int64_t children_unseen_bytes(const struct profile *profile);

/* A process that was killed, or went on by an exec that no wrapper saw, could not read its own peak of RSS. If whoever
 * reaped it saw a peak that no other process explains, this gives it that. Call it before any is filtered out. */
void children_credit_killed(const struct profile *profile);
