/* Measures a tree of processes from outside: the greatest sum of their proportional set sizes (PSS).
 *
 * Only smaps tells the PSS, and reading it walks a process's page tables under a lock. So the tree is *polled*
 * often, for the kernel's counters of resident pages and faults, which cost little. Those bound how far each process
 * can have grown. A *look* at smaps is taken only when that could make a new peak, or a process is new or much larger.
 * The bounds are stored too, so that derive/tree.h can say how much the looks may have missed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct tree;

enum tree_purpose {
    TREE_OF_RUN,    /* its processes are yet to start */
    TREE_OF_ATTACH, /* they are running already */
    TREE_OF_SERVE,  /* likewise, and nothing is kept for a profile */
};

/* The tree has the processes with a ledger of that run in `folder` (its LIBPROF_LEDGER_DIR, or NULL), those given to
 * tree_add, and their descendants. NULL if there is no /proc of our own. */
struct tree *tree_create(enum tree_purpose purpose, const char *folder, const char *run_id);
void tree_destroy(struct tree *tree);
typedef struct tree Tree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, tree_destroy)

/* Takes no looks and stores nothing if that `--for` question is latency, since a look can hold up a process. */
void tree_heed_question(struct tree *tree, const char *question);

void tree_add(struct tree *tree, int pid);

/* Polls and looks as far as either is due, and returns the time until the next poll. Polls take at most a hundredth of
 * a CPU, and looks a thirtieth. */
int64_t tree_tick(struct tree *tree);

/* Takes a last look at those that still run. */
void tree_finish(struct tree *tree);

/* Puts what was measured into one of the run's profiles. Says on stderr if it cannot. */
void tree_store(const struct tree *tree, char *const *paths);

bool tree_is_empty(const struct tree *tree);

/* The greatest sum that a look has found; 0 before the first. */
int64_t tree_peak_bytes(const struct tree *tree);

/* How far the monotonic clock of the process first given to tree_add was ahead of ours, when it was last seen. */
int64_t tree_clock_offset_ns(const struct tree *tree);
