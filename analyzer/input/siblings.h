/* Finds a run's other files. Given one name, out.json, its first process takes that and the others out.PID.json. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The run of a profile's first process, from the file's first bytes; NULL if it has none. `pid` may be NULL. */
char *siblings_run_of(const char *path, int64_t *pid);

/* The files that were written beside this one in its stead, sorted. */
GPtrArray *siblings_find(const char *path);
