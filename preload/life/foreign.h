/* Keeps the library out of a program that could not load it: one for musl, or for another processor.
 * A child of vfork may use this, so it takes no memory but the caller's. */
#pragma once

#include "common/program.h"

#include <stdbool.h>
#include <stddef.h>

struct foreign {
    int folder_fd;
    const char *path; /* empty for the file that `folder_fd` is */
    bool searches;    /* a path without a slash is looked for in PATH */
    char *const *environment;
    enum program_kind kind;
};

/* Sets `kind`. Returns the bytes that foreign_environment needs, or 0 if the environment is right as it is. */
size_t foreign_inspect(struct foreign *program);

/* The environment without this library, built in `room`. */
char *const *foreign_environment(const struct foreign *program, void *room);

/* See unprofiled_count. */
void foreign_count(const struct foreign *program, int change);
