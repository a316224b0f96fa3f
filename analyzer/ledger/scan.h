/* Lists the ledgers in a folder. */
#pragma once

#include "common/ledger_folder.h"

#include <limits.h>

struct scanned_ledger {
    int folder_fd;
    const char *folder; /* ends in a slash */
    const char *name;
    bool foreign; /* another user's, or no regular file; then `file` and `output` are not set */
    struct ledger_file file;
    char output[PATH_MAX]; /* where its profile is to go; empty if it is refused */
};

/* Whether it can be read, and is that of a running process of that run. */
bool scan_is_live_in_run(const struct scanned_ledger *ledger, const char *run_id);

typedef void scan_visitor(const struct scanned_ledger *ledger, void *context);

/* `folder` is NULL for the user's own. */
void scan_folder(const char *folder, scan_visitor *visit, void *context);

/* The folder that LIBPROF_LEDGER_DIR names, and the user's own. */
void scan_usual_folders(scan_visitor *visit, void *context);
