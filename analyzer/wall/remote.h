/* Unwinds a sleeping thread of another process from its stack pointer and its pc, which are all that /proc gives. */
#pragma once

#include <glib.h>
#include <libelf.h>
#include <stdbool.h>
#include <stdint.h>

/* As a profile has it. The strings are interned. */
struct remote_frame {
    const char *path; /* NULL outside every module */
    const char *build_id;
    uint64_t offset;
    uint64_t address; /* in the process */
    uint64_t sp;
};

struct remote;

struct remote *remote_create(void);
void remote_destroy(struct remote *remote);

struct remote_start {
    int tid;
    uint64_t pc, sp;
    bool after_call;  /* the pc follows a system call */
    bool may_be_torn; /* the thread has moved on, so each frame must be one that the next has called */
    uint64_t fp;      /* or 0 */
};

/* Adds the frames to an array of struct remote_frame, innermost first. Returns whether it reached the outermost. */
bool remote_unwind(struct remote *remote, const struct remote_start *start, GArray *frames);

/* Reads the list of modules again. A walk does so too, so what the next two return lasts only until either. */
void remote_refresh(struct remote *remote, int tid);

struct remote_module {
    Elf *elf; /* NULL if there is no module */
    const char *path;
    uint64_t bias, start, end;
};

struct remote_module remote_module_at(struct remote *remote, uint64_t address);

/* Its symbol, or NULL. */
const char *remote_function_at(struct remote *remote, uint64_t address);

/* Where a thread sleeps. */
struct remote_call {
    long number; /* -1 outside a system call */
    uint64_t arguments[6], sp, pc;
};

/* False if it is running, or has gone. */
bool remote_read_call(int pid, int tid, struct remote_call *call);

/* A system call's name, interned; for -1, that of a page fault. */
const char *remote_call_name(long number);
