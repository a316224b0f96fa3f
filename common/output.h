/* Puts a ledger's profile under the name that it was meant for, whole or not at all.
 * Free of malloc, stdio and locks, so a signal handler may call it; it needs the stack of ledger_json_write. */
#pragma once

#include "common/ledger_view.h"

#include <limits.h>

/* Writes to the header's `output`, an absolute path, and sets `path` to the name that it got.
 *
 * A name with the pid in it is never replaced: a clash gets NAME.2.json. Any other name goes to the last image of
 * the run's first process, and replaces what an earlier run left. Every other process gets NAME.PID.json.
 *
 * Returns 0 or a negated error number. Output to /dev/null succeeds, with `path` empty. */
int output_publish(const struct ledger_view *view, char path[PATH_MAX]);

/* Writes to `path`, and replaces the regular file that may be there. */
int output_write(const struct ledger_view *view, const char *path);
