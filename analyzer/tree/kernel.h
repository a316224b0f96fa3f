/* What /proc says of one process's memory. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The kernel's counters. Reading them takes none of the process's locks, and no longer for a large one. */
struct counters {
    int ppid, inner_pid;         /* the second is its pid in its own namespace */
    int tid;                     /* a thread that still has its memory */
    bool is_fork;                /* it has made no exec */
    uint64_t start_ticks, stack; /* these tell a reused pid, and a new image; the second may be 0 */
    int64_t faults;
    int64_t rss_bytes, peak_bytes, anonymous_bytes;
};

/* False if it has ended, or is a kernel thread. */
bool counters_read(int pid, struct counters *counters);

static inline bool counters_are_of_one_image(const struct counters *before, const struct counters *now) {
    return before->is_fork == now->is_fork && (before->stack == now->stack || !before->stack || !now->stack);
}

/* Between two readings: the pages that it faulted in, and the most that its RSS can have been. */
int64_t counters_faulted_bytes(const struct counters *before, const struct counters *now);
int64_t counters_top_bytes(const struct counters *before, const struct counters *now);

/* The sums of smaps, less libprof's own memory. */
struct pages {
    int64_t pss_bytes;
    int64_t own_bytes, shared_bytes;                 /* resident in this process alone, and in others too */
    int64_t file_pss_bytes;                          /* the part of `pss_bytes` in files and shared memory */
    int64_t profiler_bytes;                          /* what was left out of the resident size */
    int64_t anonymous_bytes, shared_anonymous_bytes; /* resident; the most of that which others can have too */
};

/* Which pages of files a tree has, and how many of them count for other processes. */
struct file_pages {
    GHashTable *resident; /* by mapping, the most that any process had */
    int64_t outside_bytes;
};

void file_pages_init(struct file_pages *files);
void file_pages_deinit(struct file_pages *files);

/* It walks the process's page tables under a lock. `code_bytes` is that of struct ledger_resident. */
bool pages_read(int pid, int tid, int64_t code_bytes, struct pages *pages, struct file_pages *files);

/* The same from the text of smaps, which it cuts up. */
void pages_parse(char *text, int64_t code_bytes, struct pages *pages, struct file_pages *files);
