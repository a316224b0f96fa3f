/* Opens paths that come from a profile, and so may name anything. */
#pragma once

#include "analyzer/base/rights.h"

/* A descriptor for reading, or a negated error number: -EINVAL for what is not a regular file, -ENODATA for an
 * empty one. It never opens a device or waits on a FIFO. */
int regular_file_open(const char *path, struct stat *status);

enum { REGULAR_FILE_DENIED = 4096, REGULAR_FILE_UNCHECKED }; /* past the kernel's error numbers */

/* The same with a user's rights, and those two errors more. The way to `sysroot`, which may be empty, is taken with the
 * analyzer's own, and a path that starts there stays in there. */
int regular_file_open_as(const struct rights *rights, const char *sysroot, const char *path, struct stat *status);

/* The rest of the path if it starts with that folder, or NULL. */
const char *regular_file_below(const char *folder, const char *path);

/* A phrase for one of those errors. */
const char *regular_file_describe_error(int error);
