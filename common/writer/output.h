/* Puts a ledger's profile under the name that it was meant for, whole or not at all.
 * Free of malloc, stdio and locks, so a signal handler may call it; it needs the stack of ledger_json_write. */
#pragma once

#include "common/ledger_view.h"
#include "common/text.h"

#include <limits.h>

#define OUTPUT_DEFAULT_NAME "prof.%n.%p.json"

/* Adds a pattern such as that, filled in. Returns NAMING_HAS_PID or 0. */
unsigned output_expand(struct text *path, const char *pattern, const char *program, int pid, const char *host_name);

struct output_name {
    char path[PATH_MAX + 1];  /* absolute; one that fills this is too long */
    char id[LEDGER_ID_BYTES]; /* names the temporary file */
    int pid;
    unsigned naming;        /* enum ledger_naming */
    uint64_t start_unix_ns; /* a file from before then is stale; with 0, none is */
};

/* Sets `path` to the name that the profile got.
 *
 * A name with the pid in it is never replaced: a clash gets NAME.2.json. Any other name goes to the last image of
 * the run's first process, and replaces what an earlier run left. Every other process gets NAME.PID.json.
 *
 * Returns 0 or a negated error number. Output to /dev/null succeeds, with `path` empty. */
int output_publish_as(const struct ledger_view *view, const struct output_name *name, char path[PATH_MAX]);

/* The same under the name in the ledger. It is for the ledger's own process, since that can write anything there. */
int output_publish(const struct ledger_view *view, char path[PATH_MAX]);

/* Writes to `path`, and replaces the regular file that may be there. */
int output_write(const struct ledger_view *view, const char *path);
