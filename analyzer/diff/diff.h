/* Two profiles side by side. Code is matched by name, so the two may be of different builds. */
#pragma once

#include "analyzer/diff/changes.h"
#include "analyzer/figures/call_tree.h"

struct diff {
    struct view *views[SIDES]; /* with the same options */
    GHashTable *shared_builds; /* the build ids that both sides have */
};

/* Borrows the views. */
struct diff *diff_create(struct view *old_view, struct view *new_view);
void diff_destroy(struct diff *diff);
typedef struct diff Diff;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Diff, diff_destroy)

/* Whether both sides know it. What only one does would read as new or gone. */
bool diff_compares(const struct diff *diff, const struct metric *metric);

/* Whether a report of many metrics covers this one: it is compared, and --metric chose no other. */
bool diff_covers(const struct diff *diff, const struct metric *metric);

/* As view_label, but unnamed code keeps its offset only if both sides have the same build of its module. */
const char *diff_label(const struct diff *diff, struct view *view, const struct location *location);

/* As view_thread_label. Threads are named after their program, and two builds often have two names, such as
 * server.old and server, so the old main thread takes the new one's name. */
const char *diff_thread_label(const struct diff *diff, enum side side, const struct thread *thread);

/* The sites that differ, as struct change, from most grown to most shrunk. */
GPtrArray *diff_functions(const struct diff *diff, const struct metric *metric);

/* The stacks of both sides in one tree: `self` is the new amount and `old_self` the old.
 * `shape` and `relabel`, which may be NULL, are as for call_tree_create. */
struct call_tree *diff_tree(const struct diff *diff, const struct metric *metric, unsigned shape,
                            const char *(*relabel)(const char *label, bool last));

struct diff_stack {
    const struct call_node *node; /* the last of the stack */
    int64_t values[SIDES];
};

/* Every stack that either side has, as struct diff_stack, from most grown to most shrunk. */
GArray *diff_stacks(const struct call_tree *tree);

/* The labels from the root's child down to the node. */
GPtrArray *diff_stack_labels(const struct diff_stack *stack);

/* A new array of sentences: each side's warnings, and what makes the two hard to compare. */
GPtrArray *diff_warnings(const struct diff *diff, const struct metric *metric);
