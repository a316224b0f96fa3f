/* Work on another process runs in a process of its own, the keeper, outside the terminal's reach. However the analyzer
 * ends, the keeper sees a pipe close, and leaves the target as it found it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Returns a short text for the caller to free, or NULL with the error set. */
typedef char *keeper_work(const void *argument, GError **error);

/* The same, from a keeper. The error names `pid`. */
char *keeper_run(int pid, keeper_work *work, const void *argument, GError **error);

/* For the work: waits that long, unless the analyzer has ended or has got a signal such as Ctrl-C's. */
bool keeper_is_told_to_end(uint64_t wait_ns);
