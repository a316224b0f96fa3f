/* A private copy of a ledger, which its process can no longer change or cut short under the reader. */
#pragma once

#include "analyzer/base/rights.h"
#include "common/ledger_folder.h"
#include "common/ledger_view.h"

#include <glib.h>

struct snapshot {
    struct ledger_view view;
    void *bytes;
    size_t size;
    int pid;                     /* as the analyzer sees it; only snapshot_of_now sets it */
    const struct rights *rights; /* of its file's owner; snapshot_of_now prefers its process's */
};

/* A limit on the copies that are made from now on, by whatever function. NULL for none. */
struct snapshot_allowance {
    size_t left_bytes;
    bool was_short;
};
void snapshot_set_allowance(struct snapshot_allowance *allowance);
extern const char snapshot_too_large[]; /* the cause, past that limit */

/* NULL on failure, with `cause` set to a static phrase. */
struct snapshot *snapshot_create(const struct ledger_file *file, const char **cause);

/* Of a running process. The error names the pid and the cause. */
struct snapshot *snapshot_of_process(int pid, GError **error);

/* The same, with the time and what the kernel now says of the process. It sends no signal and causes no pause. */
struct snapshot *snapshot_of_now(int pid, GError **error);
void snapshot_destroy(struct snapshot *snapshot);
typedef struct snapshot Snapshot;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Snapshot, snapshot_destroy)

/* Now, on our CLOCK_MONOTONIC. A ledger's times are ahead of that by proc_clock_offset_ns. */
uint64_t snapshot_now_ns(void);

/* The CPU time that the calling thread has used. */
uint64_t snapshot_own_cpu_ns(void);
