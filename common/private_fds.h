/* Descriptors that the host cannot meet. In the library, whatever opens a file does so as a piece of `work` here;
 * preload/sys/private_fds.c says how. Any other program just calls `work`.
 *
 * The work may run on another thread, with the caller's thread-local variables and none of the host's descriptors. It
 * closes what it opens. If it returns -EMFILE, it may be called once more. A signal handler may use these. */
#pragma once

#include <errno.h>
#include <sys/stat.h>

enum { PRIVATE_FDS_REFUSED = -EDEADLK }; /* there was no safe way to do the work */

typedef long private_fds_work(void *argument);

/* For a reading that the profile can do without. Returns what `work` does, or PRIVATE_FDS_REFUSED. */
long private_fds_run(private_fds_work *work, void *argument);

/* For rare work that the profile needs. Where the kernel has no better way, the host's descriptors are copied for a
 * moment, as by a fork. */
long private_fds_insist(private_fds_work *work, void *argument);

/* openat, for work that opens a file of the host's. Returns -EMFILE if closing it might drop a lock. */
long private_fds_open(int folder_fd, const char *path, int flags, const struct stat *file);
