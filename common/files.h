/* Files by raw system calls. A hook or a signal handler may use these. Errors are negated error numbers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Reads the start of a file as a string and returns its length. It goes through private_fds_run. */
long files_read(const char *path, char *buffer, size_t capacity);

int files_write_all(int fd, const char *bytes, size_t length);

/* Makes every folder that comes before a slash in the path. */
void files_make_folders(const char *path, unsigned mode);

/* Calls `visit` with each name in an open folder, but for "." and "..". */
void files_list(int folder_fd, void (*visit)(const char *name, void *context), void *context);
