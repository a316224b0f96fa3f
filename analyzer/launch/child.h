/* Runs a command as a shell would, standing in for it towards whoever sends signals. */
#pragma once

#include "analyzer/redirect/server.h"
#include "analyzer/tree/tree.h"
#include "analyzer/wall/sampler.h"

#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct child {
    int pid;
    uint64_t own_peak_bytes; /* of the analyzer */
    const GArray *strangers; /* NULL unless orphans are adopted; see orphans.h */
    uint64_t peak_rss_bytes; /* once it has ended; 0 if that may be the size that it had from us, before its exec */
    sigset_t handled, old_mask;
    struct sigaction old_on_child;
};

/* Returns 0; or the error number of the exec; or the negated one of a failure before it. From here to
 * child_release, signals that would end the analyzer are held. */
int child_start(struct child *child, char **command, char **environment);

/* Passes signals on until it ends, and keeps the sampler, the tree and the server going. With NULL for all, it does not
 * allocate. */
void child_wait(struct child *child, struct sampler *sampler, struct tree *tree, struct plan_server *plans);

/* Until this, /proc still shows it. Returns the status as waitpid gives it. */
int child_reap(struct child *child);

/* Whether that process is the analyzer's child, and was not so before the command. */
bool child_is_adopted(const struct child *child, int pid);

/* Drops the signals that were meant for the child, and lets new ones act on the analyzer again. */
void child_release(struct child *child);

/* Dies of the signal that the child died of, with no core dump. Else returns the exit status to end with. */
int child_end_alike(int wait_status);
