/* Profiles from the ledgers of processes that died before they could write one. It knows nothing of the analyzer's
 * model. */
#pragma once

#include "analyzer/base/rights.h"

#include <stdint.h>

/* Writes the profile of every dead process that was to write to `path`, a file that need not exist or a folder.
 * Call it before reading a PROFILE argument. It says on stderr what it wrote or could not, and never fails.
 * Returns how many profiles it wrote. */
unsigned recover_output(const char *path);

/* The pid of a running process that is to write to `path`, or 0: for a better message when nothing is there. */
int recover_pending_pid(const char *path);

/* What a parent saw of its child's end. */
struct recover_witness {
    int pid;
    int wait_status;
    uint64_t end_ns;         /* on the child's CLOCK_MONOTONIC */
    uint64_t peak_rss_bytes; /* of it or a descendant, or 0 */
    const struct rights *rights;
};

/* Writes the profile of every dead process of a run, saying so only when it cannot. `folder` and `output` are
 * the run's LIBPROF_LEDGER_DIR and LIBPROF_OUTPUT, or NULL. Adds the pids of those that still run to `running`, an
 * array of int. */
void recover_run(const char *folder, const char *run_id, const char *output, const struct recover_witness *witness,
                 GArray *running);
