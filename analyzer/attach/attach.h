/* Records or scans a process that is running already; see docs/architecture.md. */
#pragma once

#include "analyzer/launch/settings.h"
#include "analyzer/symbols/symbols.h"

struct attach_options {
    int pid;
    const struct launch_settings *settings;
    struct symbols_options symbols;
    bool trusts_seccomp;
};

/* Returns when the duration is over, a signal such as Ctrl-C's has come, or the process has ended. The result is the
 * path of the profile, for the caller to free. */
char *attach_record(const struct attach_options *options, GError **error);

/* For a process that runs under libprof. Returns once the result is in its ledger. The error names the pid. */
bool attach_scan(int pid, GError **error);
