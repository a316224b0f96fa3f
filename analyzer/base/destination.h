/* Where output goes: stdout, or a file that is replaced only once the new one is whole. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* Need not check its writes: the stream's error flag is checked afterwards. */
typedef bool destination_writer(void *data, FILE *out, GError **error);

/* `path` is NULL or "-" for stdout. Binary output to a terminal is refused. */
bool destination_write(const char *path, bool binary, destination_writer *writer, void *data, GError **error);

/* Replaces the file that `old` has open, if `path` is still that file and no link to it. It is for a file that a
 * process has left, in a folder where that process may make links. */
bool destination_rewrite(const char *path, FILE *old, destination_writer *writer, void *data, GError **error);

/* Fails if `path` is one of the `inputs`, which end in NULL. Either may be NULL. */
bool destination_spares(const char *path, char *const *inputs, GError **error);
