/* What the kernel says of a thread, read from /proc with no signal and no pause.
 * Free of malloc, stdio and locks. */
#pragma once

#include "common/ledger_view.h"

/* Reads the start of a file such as "/stat", as files_read does. `pid` is 0 for the caller's own process. */
long task_read_file(int pid, int tid, const char *name, char *buffer, size_t capacity);

/* The same as files_read_lines does. */
long task_read_lines(int pid, int tid, const char *name, const char *const *words, char *buffer, size_t capacity);

/* Each is -1 if it cannot be read. */
struct task_times {
    int64_t cpu_ns, runqueue_ns;
};

struct task_times task_read_times(int pid, int tid);

/* Sets `bytes` and `shared_bytes`, to zeros if they cannot be read. */
void task_read_resident(int pid, struct ledger_resident *resident);

/* Brings the name and times of every running thread in the ledger up to date. */
void task_refresh_all(const struct ledger_view *view, int pid);

/* Takes the times back, for a process that goes on running and would leave them stale. */
void task_forget_all(const struct ledger_view *view);
