/* Where a run's profiles go. `output` is a value of LIBPROF_OUTPUT, or NULL for the default. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Makes the folder and proves that it can be written, so that a long run is not lost at its end. */
bool outputs_prepare(const char *output, GError **error);

/* The files that the run wrote, sorted. */
char **outputs_find(const char *output, const char *run_id, int64_t start_unix_s);
