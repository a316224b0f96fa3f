/* Files by raw system calls. A hook or a signal handler may use these. Errors are negated error numbers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Reads the start of a file as a string and returns its length. It goes through private_fds_run. */
long files_read(const char *path, char *buffer, size_t capacity);

/* The same, but reads all of the file, and keeps only the lines that hold one of the NULL-terminated `words`. Each
 * follows a newline. It is for files such as /proc/PID/status, whose other lines have no bound. */
long files_read_lines(const char *path, const char *const *words, char *buffer, size_t capacity);

int files_write_all(int fd, const char *bytes, size_t length);

/* Makes every folder that comes before a slash in the path. */
void files_make_folders(const char *path, unsigned mode);

/* Calls `visit` with each name in an open folder, but for "." and "..". */
void files_list(int folder_fd, void (*visit)(const char *name, void *context), void *context);
