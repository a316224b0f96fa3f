/* Finds out, without touching the process, what would keep the analyzer from stopping it and calling the library. */
#pragma once

#include "analyzer/attach/target.h"

enum visit { VISIT_ATTACH, VISIT_ATTACH_TRUSTING_SECCOMP, VISIT_SCAN };

/* Refreshes the target, and keeps other analyzers away from it. The error names the cause and a cure. */
bool obstacles_check(struct target *target, enum visit visit, GError **error);
