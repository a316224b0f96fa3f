/* The work of `analyzer` and `analyzer save`, for the commands that end in a report or a saved profile. */
#pragma once

#include "analyzer/commands/options.h"

/* Writes the view to `out`. Warnings that the format has no place for go to stderr. */
bool report_render(struct view *view, const struct format *format, FILE *out, GError **error);

/* Writes a self-contained profile to `path`. It must have been loaded with `keep_sources`. */
bool report_save(struct profile *profile, const char *path, GError **error);
