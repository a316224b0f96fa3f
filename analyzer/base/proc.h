/* What /proc says of another process. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A thread's file, such as "status", for the caller to free; NULL if it cannot be read. `size` may be NULL. */
char *proc_read(int pid, int tid, const char *name, size_t *size);

/* The last word of a line of "status", such as "NSpid"; 0 if it has none, or if `status` is NULL. */
uint64_t proc_status_number(const char *status, const char *key, int base);

/* The effective user of "status". */
long proc_status_user(const char *status);

/* All the numbers of a line such as "Groups", as a new array of unsigned. */
GArray *proc_status_ids(const char *status, const char *key);

/* The letter of "status", such as 'S'; 'X' if `status` is NULL. */
char proc_status_state(const char *status);

/* Whether "status" is of one of io_uring's workers, which run no code of the process's. */
bool proc_status_is_io_worker(const char *status);

/* A line of "maps". */
struct proc_mapping {
    uint64_t start, end;
    char permissions[5]; /* "r-xp" */
    dev_t device;
    ino_t inode;
    char *path; /* or a name such as "[stack]", or "" */
};

/* A new array of struct proc_mapping, which owns the paths. It is empty if the thread has ended, and NULL if the file
 * cannot be read. */
GArray *proc_read_maps(int pid, int tid);

/* Whether it maps a file of that name, or cannot be asked because its first thread has ended. In another pid namespace,
 * the pid in a ledger is somebody else's here. */
bool proc_maps_file(int pid, const char *name);

/* How far its CLOCK_MONOTONIC is ahead of ours, as it may be in a time namespace. 0 if that cannot be read. */
int64_t proc_clock_offset_ns(int pid);

/* An array of int. */
GArray *proc_list_threads(int pid);
