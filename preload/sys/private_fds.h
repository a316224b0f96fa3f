/* What the rest of the library tells and asks common/private_fds.h. */
#pragma once

#include "common/private_fds.h"
#include "preload/sys/compiler.h"

#include <stdbool.h>

/* Call it before the first piece of work, with glibc's flag or NULL. An attach has checked the process's filter, and
 * says so by `is_trusted`. */
void private_fds_init(const char *single_threaded, bool is_trusted);

/* Call these before the host installs a seccomp filter, or shares its descriptors by a clone of its own. */
void private_fds_note_filter(void);
void private_fds_note_sharing(void);

/* Call it when the host has closed a descriptor. A helper that is starting may hold a copy, which keeps the file's
 * flock, port and place in an epoll set; this waits until it has let go. Returns its argument, and keeps errno. */
long private_fds_after_close(long result);

/* Whether the analyzer, or SIGSTOP, holds all threads but the caller. A new thread would join the second kind of stop.
 */
void private_fds_note_alone(bool is_alone);

/* libprof.so's private_fds_insist, for the JIT libraries: only its wrappers know of closes and filters. */
extern EXPORT __typeof__(private_fds_insist) *const libprof_private_fds __attribute__((weak));

/* The voluntary context switches that the calling thread has made for such work. */
long private_fds_switches(void);

/* Whether the process runs under a seccomp filter that it, or what started it, chose. Such a one may kill for any call
 * that docs/recording.md does not list for any time, where a container's allows the usual ones. */
bool private_fds_is_sandboxed(void);
