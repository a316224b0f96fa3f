/* The library's variables in the environment: those that it adds, and those that it lends to a child. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* This entry, and the library's own after it, were added by the parent's library, and are kept from the program. */
#define ENVIRONMENT_LENT "LIBPROF_LENT=1"

/* Hides what was lent, and adds or replaces the "NAME=value" entry, which is kept, unless it is empty. It calls nothing
 * of the host's: bash has its own setenv. */
void environment_prepare(char *entry);

/* The LIBPROF_ entries that a child needs to join the run; ends in NULL. Empty unless all children are followed. */
char *const *environment_to_lend(void);
