/* The library's few lines on stderr. A hook or a signal handler may write them. */
#pragma once

#include <stdbool.h>

/* Notes which file stderr is. A host may later put one of its own files there, and that one is never written to. */
void log_init(void);

/* Writes "libprof: ", the strings up to the NULL, and a newline. */
void log_parts(const char *const *parts);
#define LOG(...) log_parts((const char *const[]){__VA_ARGS__, 0})

bool log_is_terminal(void);

/* The text for a negated error number. */
const char *log_cause(int error);
