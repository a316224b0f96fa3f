/* Tells from a program's file what its loader would make of libprof.so. Free of malloc, stdio and locks. */
#pragma once

enum { PROGRAM_LINE_BYTES = 256 }; /* what the kernel reads of a script */

enum program_kind {
    PROGRAM_USUAL,      /* or nothing is known against it */
    PROGRAM_PRIVILEGED, /* setuid or setgid, for this user */
    PROGRAM_STATIC,
    PROGRAM_UNREAD,     /* no descriptor could be had for it, so it may be either of the next two */
    PROGRAM_OTHER_CPU,  /* its loader would complain on stderr */
    PROGRAM_OTHER_LIBC, /* its loader would refuse to start it */
};

/* `path` is as for openat. For a script, the answer is about its interpreter, whose path is then left in
 * `interpreter`; else that is empty. */
enum program_kind program_inspect(int folder_fd, const char *path, char interpreter[PROGRAM_LINE_BYTES]);
