/* Errors are GErrors whose message is one line that names the file or option and the cause. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Sets the error and returns false, for `return error_set(...)`. */
bool error_set(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Writes "analyzer: MESSAGE" to stderr as one line of printable text. */
void error_print(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Sets "unknown WHAT 'WORD'", followed by the nearest of the NULL-terminated `names` or by all of them. */
bool error_set_unknown(GError **error, const char *what, const char *word, const char *const *names);
