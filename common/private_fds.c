/* For the analyzer. The libraries define these themselves, so the linker leaves this file out of them. */
#include "common/private_fds.h"

#include "common/sys.h"

long private_fds_run(private_fds_work *work, void *argument) {
    return work(argument);
}

long private_fds_open(int folder_fd, const char *path, int flags, const struct stat *file) {
    (void)file;
    return SYS(openat, folder_fd, path, flags);
}
