/* The text files that people write or edit. Their parsers judge the encoding, since a comment may have any. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

/* For a stream that is at its start. */
void text_file_skip_byte_order_mark(FILE *stream);

/* The text, for the caller to free. A pipe will do. `noun` is such as "budget". Errors start with the path. */
char *text_file_read(const char *path, const char *noun, size_t most_bytes, GError **error);

/* Gets a line without the white space around it, and may change it. */
typedef bool line_reader(void *data, char *line, unsigned number, GError **error);

/* Passes over blank lines, and those that start with #. An error starts with the path and the line's number. */
bool text_file_each_line(const char *path, const char *text, line_reader *reader, void *data, GError **error);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)
