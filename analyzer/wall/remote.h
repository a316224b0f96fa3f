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

struct remote *remote_create(void);
void remote_destroy(struct remote *remote);

struct remote_start {
    int tid;
    uint64_t pc, sp;
    bool after_call;  /* the pc follows a system call */
    bool may_be_torn; /* the thread has moved on, so each frame must be one that the next has called */
};

/* Adds the frames to an array of struct remote_frame, innermost first. Returns whether it reached the outermost. */
bool remote_unwind(struct remote *remote, const struct remote_start *start, GArray *frames);
