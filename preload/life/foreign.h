/* Decides whether a program that is about to start gets the library. It is kept out of one that could not load it, and
 * lent to one whose environment lacks it.
 * A child of vfork may use this, so it takes no memory but the caller's. */
#pragma once

#include "common/program.h"
#include "include/ledger.h"

#include <stdbool.h>
#include <stddef.h>

struct foreign {
    int folder_fd;
    const char *path; /* empty for the file that `folder_fd` is */
    bool searches;    /* a path without a slash is looked for in PATH */
    char *const *environment;
    enum { FOREIGN_KEEP, FOREIGN_WITHDRAW, FOREIGN_LEND } change;
    bool is_unprofiled;
    enum unprofiled_cause cause;
};

/* Whether this entry of an environment loads the library. */
bool foreign_preloads_us(const char *entry);

/* Sets the last three. Without `may_change`, the environment has to do as it is. Returns the bytes that
 * foreign_environment needs, or 0 if there is no change. */
size_t foreign_inspect(struct foreign *program, bool may_change);

/* The changed environment, built in `room`. */
char *const *foreign_environment(const struct foreign *program, void *room);

/* See unprofiled_count. Does nothing for a program that will be profiled. */
void foreign_count(const struct foreign *program, int change);
