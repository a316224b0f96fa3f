/* Where a run's profiles go. `output` is a value of LIBPROF_OUTPUT, or NULL for the default. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The deepest folder that is the same for every process. `has_more` tells whether folders with a % follow it. */
char *outputs_fixed_folder(const char *output, bool *has_more);

/* Makes the folder and proves that it can be written, so that a long run is not lost at its end. */
bool outputs_prepare(const char *output, GError **error);

/* The files that the run wrote, sorted. */
char **outputs_find(const char *output, const char *run_id, int64_t start_unix_s);
