/* Finds out, without touching a process, why it cannot be attached to. */
#pragma once

#include "analyzer/attach/target.h"

/* Refreshes the target, and waits for one that has only just been started. The error names the cause and the cure. */
bool obstacles_check(struct target *target, bool trusts_seccomp, GError **error);
