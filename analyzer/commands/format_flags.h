/* One flag for each format, for a command that has formats of its own. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum { FORMAT_FLAGS_MAX = 8 };

/* All zero is the start. */
struct format_flags {
    GOptionEntry entries[FORMAT_FLAGS_MAX + 1];
    gboolean given[FORMAT_FLAGS_MAX];
    int count;
};

void format_flags_add(struct format_flags *flags, const char *name, const char *help);

/* After parsing: the index of the one that was given, 0 if none was, or -1 and an error. */
int format_flags_chosen(const struct format_flags *flags, GError **error);
