#include "analyzer/symbols/regular_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <unistd.h>

int regular_file_open(const char *path, struct stat *status) {
    if (stat(path, status) < 0)
        return -errno;
    /* Files of /proc have no size, and a read of some never ends. */
    if (!S_ISREG(status->st_mode) || status->st_size == 0)
        return S_ISREG(status->st_mode) ? -ENODATA : -EINVAL;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    if (fstat(fd, status) == 0 && S_ISREG(status->st_mode))
        return fd;
    close(fd);
    return -EINVAL;
}

const char *regular_file_describe_error(int error) {
    return error == -EINVAL ? "it is not a regular file" : g_strerror(-error);
}
