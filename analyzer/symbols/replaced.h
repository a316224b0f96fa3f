/* The files that running processes have mapped, and that have been deleted or replaced since, as by an upgrade. */
#pragma once

#include <glib.h>

struct rights;

/* From now on this process is searched. */
void replaced_watch(int pid);

/* The same, and its program stays within reach after it has ended, until the analyzer does. */
void replaced_hold(int pid);

/* Adds the paths that may lead to what such a process, of a user with these rights, has loaded as `path`. Only root can
 * follow those of libraries. */
void replaced_find(const char *path, const struct rights *rights, GPtrArray *paths);
