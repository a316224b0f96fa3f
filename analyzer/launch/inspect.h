/* Tells from a program's file whether the loader will put libprof.so into it. */
#pragma once

#include <stdbool.h>

/* Why it cannot be profiled, as a sentence for the caller to free; NULL if nothing is known against it.
 * `is_foreign` says that the library would harm it, and must not be preloaded. */
char *inspect_command(const char *name, bool *is_foreign);
