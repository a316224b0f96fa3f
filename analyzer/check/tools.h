/* Leaves the compilers and the runner out of `check -- make test` and the like. names.txt lists both. */
#pragma once

#include "analyzer/check/baseline.h"

/* Whether the command runs tests, and the baseline, which may be NULL, does not judge the runner itself. */
bool tools_may_be_left_out(struct view *view, char **command, const struct baseline *baseline);

/* A new profile of the other processes, which may be none. `names` gets the tools' names, each once. */
struct profile *tools_leave_out(struct view *view, GPtrArray *names);
