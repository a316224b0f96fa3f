/* Unwinds a sleeping thread of another process from its stack pointer and its pc, which are all that /proc gives. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* As a profile has it. The strings are interned. */
struct remote_frame {
    const char *path; /* NULL outside every module */
    const char *build_id;
    uint64_t offset;
};

struct remote;

struct remote *remote_create(int pid);
void remote_destroy(struct remote *remote);

/* Adds the frames to an array of struct remote_frame, innermost first and without libprof's own. `after_call` says that
 * the pc follows a system call. Returns whether it reached the outermost. */
bool remote_unwind(struct remote *remote, uint64_t pc, uint64_t sp, bool after_call, GArray *frames);
