/* The work of `analyzer` and `analyzer save`, for the commands that end in a report or a saved profile. */
#pragma once

#include "analyzer/commands/options.h"

/* Writes the warnings to stderr. `metric` may be NULL: see warnings_collect. */
void report_warn(struct view *view, const struct metric *metric);

/* Writes the view to `out`. Warnings that the format has no place for go to stderr. */
bool report_render(struct view *view, const struct format *format, FILE *out, GError **error);

/* Reads the NULL-terminated `paths`, and writes the report that the options ask for. */
bool report_print(const struct options *options, const char *const *paths, GError **error);

/* Replaces each of the NULL-terminated profile files by its self-contained form. Stops at the first failure. */
bool report_save_each(const char *const *paths, const struct names_options *names, GError **error);
