/* Private to this folder: the tree, and the processes that belong to it. */
#pragma once

#include "analyzer/base/array.h"
#include "analyzer/tree/kernel.h"
#include "analyzer/tree/tree.h"

enum { TREE_STEPS = 256 };

/* One process image. Times are on the real-time clock, which every namespace shares. */
struct member {
    int pid;
    int64_t first_ns, last_ns; /* of its polls */
    struct counters now;       /* at the last */
    int64_t inherited_bytes;   /* of its RSS at the first, if it is a fork */
    int64_t code_bytes;        /* from its ledger */
    bool records_peak;         /* its profile will have the kernel's peak of RSS */
    bool is_gone, is_unreadable;
    struct {
        int64_t time_ns; /* 0 if there was none */
        struct pages pages;
        int64_t rss_bytes, file_bytes; /* by the counters */
    } look;                            /* the last */
    int64_t top_bytes;                 /* the most that its RSS can have been since that look */
    int64_t copied_bytes;              /* and that it can have copied on write */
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

/* Reads the smaps of every member. */
void look_take(struct tree *tree);
