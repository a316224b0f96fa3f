/* Private to this folder: the tree, and the processes that belong to it. */
#pragma once

#include "analyzer/base/array.h"
#include "analyzer/tree/kernel.h"
#include "analyzer/tree/tree.h"

enum { TREE_STEPS = 256, QUICK_WALK_BYTES = 64 << 20 };

/* One process image. Times are on the real-time clock, which every namespace shares. */
struct member {
    int pid;
    int64_t first_ns, last_ns; /* of its polls */
    struct counters now;       /* at the last */
    int64_t inherited_bytes;   /* of its RSS at the first, if it is a fork */
    bool records_peak;         /* its profile will have the kernel's peak of RSS */
    bool is_gone, is_unreadable;
    struct {
        int64_t code_bytes, file_bytes, arena_bytes; /* libprof's parts of the RSS */
        int64_t anonymous_bytes;                     /* the process's, when the library last read that; 0 if unknown */
    } ledger;
    struct {
        int64_t time_ns; /* 0 if there was none */
        struct pages pages;
        int64_t file_bytes, tree_file_bytes; /* by the counters */
    } walk;                                  /* the last look that read its smaps */
    struct {
        int64_t time_ns; /* 0 if there was none */
        struct pages pages;
        int64_t rss_bytes; /* by the counters */
    } look;                /* the last */
    int64_t top_bytes;     /* the most that its RSS can have been since that look */
    int64_t copied_bytes;  /* and that it can have copied on write */
    struct {
        int64_t time_ns, sum_bytes;
        struct pages pages;
    } largest; /* the look at which the tree was largest in its life */
};

/* The most that those who were there at a look can have had since the look before. */
struct step {
    int64_t end_ns, most_bytes;
};

struct tree {
    enum tree_purpose purpose;
    char *folder, *run_id;
    int first_pid;
    int64_t clock_offset_ns;
    GHashTable *listed;  /* the pids in /proc at the last poll */
    GHashTable *members; /* those that run, by pid */
    GPtrArray *all;      /* with those that have ended, if they are kept; it owns them */
    bool has_forked;     /* since the last look */
    bool takes_no_looks;
    bool is_unsettled;    /* a process ended during the last look */
    int64_t shared_bytes; /* the part of the last look's sum that was no process's own */
    int64_t peak_bytes, peak_ns, outside_bytes, looks, polls;
    GArray *steps;
    int64_t start_ns, due_ns, polls_paid_ns, looks_paid_ns, ledgers_due_ns; /* CLOCK_MONOTONIC */
};

static inline int64_t tree_unix_ns(void) {
    return g_get_real_time() * 1000;
}

/* Adds the processes that have started since the last call. */
void members_find_new(struct tree *tree);

/* Adds those that have a ledger of the run, as a daemon has that lost its parent, and reads the ledgers of all. */
void members_read_ledgers(struct tree *tree);

/* Reads each one's counters, and drops those that have ended. Returns by how much they have grown. */
int64_t members_poll(struct tree *tree);

/* A new array of those that run. */
GPtrArray *members_list(const struct tree *tree);

/* The most that it can have had of its own since its last look. */
int64_t member_most_bytes(const struct member *member);

/* Its resident pages of files and shared memory, less its ledger. */
int64_t member_file_bytes(const struct member *member);

/* Its pages now, without a walk, and by how much they can be wrong. False if it is small, or if that is too much.
 * `tree_file_bytes` is the sum of member_file_bytes over `members`. */
bool estimate_pages(const struct member *member, const GPtrArray *members, int64_t tree_file_bytes, struct pages *pages,
                    int64_t *doubt_bytes);

/* Reads the smaps of every member whose pages cannot be estimated. */
void look_take(struct tree *tree);
