/* Finds the code of common/stubs.h in the target, or puts it there. */
#pragma once

#include "analyzer/attach/target.h"
#include "common/stubs.h"

/* Looks for both copies. False if the target has another build's library. */
bool stubs_find(struct target *target);

/* If there is no copy, puts one into the unused bytes after glibc's own code. `tid` is of a stopped thread. */
void stubs_install(struct target *target, int tid);

/* Where a label is in the target; 0 if there is no copy. */
uint64_t stubs_address(const struct target *target, const char *label);

/* Whether this is the label's address in either copy. */
bool stubs_are_at(const struct target *target, uint64_t address, const char *label);
