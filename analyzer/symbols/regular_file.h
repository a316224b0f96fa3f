/* Opens paths that come from a profile, and so may name anything. */
#pragma once

#include <sys/stat.h>

/* A descriptor for reading, or a negated error number: -EINVAL for what is not a regular file, -ENODATA for an
 * empty one. It never opens a device or waits on a FIFO. */
int regular_file_open(const char *path, struct stat *status);

/* A phrase for one of those errors. */
const char *regular_file_describe_error(int error);
