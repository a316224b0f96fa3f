/* The count of ledgers that were removed before anyone had written their profiles. It is a file in the folder where the
 * profiles would have been, with a line for each: the id of its run. Past a limit, lines are holes, which take no room.
 * Free of malloc, stdio and locks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DISCARDED_NAME "libprof-discarded"

/* Adds a line. `run` comes from the ledger, and need not be an id. Returns false if it cannot. */
bool discarded_add(int folder_fd, const char *run);

/* The lines of one run, or with NULL all. */
int64_t discarded_count(int folder_fd, const char *run);
