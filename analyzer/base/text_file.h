/* Small files that people write. */
#pragma once

#include <glib.h>

/* The text without a byte-order mark, for the caller to free. A pipe will do. `noun` is such as "budget". Errors start
 * with the path. */
char *text_file_read(const char *path, const char *noun, size_t most_bytes, GError **error);
