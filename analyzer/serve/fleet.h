/* The processes that are served, as they come and go. One thread uses it. */
#pragma once

#include "analyzer/input/input.h"
#include "analyzer/tree/tree.h"
#include "analyzer/view/view.h"

struct fleet_options {
    int pid;         /* the one process, or 0 */
    const char *run; /* or those of this run; or with NULL, all of the user's */
    const char *ledger_dir;
    const struct input_options *input;
    const struct view_options *view;
    size_t most_bytes; /* of memory for readings and answers */
};

/* What is kept of a process from one request to the next. */
struct member {
    int pid;
    char *image;          /* the id of its ledger, which an exec changes */
    char *run;            /* NULL until it has been read */
    char *program;        /* NULL until that image has been read */
    bool is_left_out;     /* by --process */
    bool is_away;         /* it lives and has no ledger, as in an exec */
    GHashTable *counters; /* see metrics.c */
};

struct fleet {
    struct fleet_options options;
    GHashTable *members;     /* by pid */
    GHashTable *trees;       /* by run; of those that have been scraped */
    struct profile *profile; /* the latest reading. It is kept, so that each binary is opened once. */
    int readings;
    unsigned ticks;    /* since the trees were polled */
    size_t room_bytes; /* for the ledgers that the request may read at a time */
    struct snapshot_allowance allowance;
};

/* The code of an error that means "no such process". */
enum { FLEET_NOT_FOUND = 404 };

void fleet_init(struct fleet *fleet, const struct fleet_options *options);
void fleet_deinit(struct fleet *fleet);

/* Before each request. `held_bytes` are kept for other requests, and `will_hold` says that its reading will be kept
 * too. If `allowance.was_short` is set afterwards, the answer lacks a process. */
void fleet_begin(struct fleet *fleet, size_t held_bytes, bool will_hold);

/* A new array of the members that run now, by pid; with `pid`, that one alone, which must be there. */
GPtrArray *fleet_list(struct fleet *fleet, int pid, GError **error);

/* A new array of their snapshots. It holds nothing of the model's, and so may be kept. */
GPtrArray *fleet_capture(struct fleet *fleet, const GPtrArray *members);

/* Makes those the processes of `profile`, and returns a new array of the ones that they replace. */
GPtrArray *fleet_read(struct fleet *fleet, const GPtrArray *captured);

/* The same for one member as of now. NULL if it has ended, or is left out. */
const struct process *fleet_read_member(struct fleet *fleet, struct member *member);

/* The peak of the PSS of the member's run, since this was first asked. 0 if it is not known. */
int64_t fleet_peak_pss_bytes(struct fleet *fleet, const struct member *member);

/* Keeps that up to date. Call it every so often. */
void fleet_watch(struct fleet *fleet);

/* Sites are the same from one reading to the next. */
struct view *fleet_view(const struct fleet *fleet, const struct profile *profile);

/* Between requests. Now and then it drops all names, since those of processes that have gone would pile up. */
void fleet_tidy(struct fleet *fleet);
