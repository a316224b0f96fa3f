/* Samples summed into a tree by label, as a flame graph draws them. */
#pragma once

#include "analyzer/base/arena.h"
#include "analyzer/view/view.h"

struct call_node {
    const char *label;               /* interned */
    const struct location *location; /* the first with this label; NULL for the root and for a thread */
    struct call_node *parent, *first_child, *next_sibling; /* siblings are in order of label */
    int64_t self, total;
    int64_t old_self; /* in a tree that compares two profiles; no total includes it */
};

struct call_tree {
    struct call_node root; /* labelled "all" */
    size_t node_count;
    GHashTable *nodes; /* the children of nodes that have many */
    struct arena arena;
};

enum call_tree_shape {
    CALL_TREE_THREADS = 1, /* the root's children are threads */
    CALL_TREE_REVERSE = 2, /* innermost frames first */
    CALL_TREE_ROLES = 4,   /* threads go by their roles */
};

/* Trees can be thousands deep: walk them with call_node_next rather than by recursion.
 * `relabel` is for a format that must change some labels, or NULL. Nodes are merged by what it returns. */
struct call_tree *call_tree_create(struct view *view, const GArray *samples, unsigned shape,
                                   const char *(*relabel)(const char *label, bool last));

/* The view's own metric, with threads, reversed under --reverse. */
struct call_tree *call_tree_of_view(struct view *view);

void call_tree_destroy(struct call_tree *tree);
typedef struct call_tree CallTree;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CallTree, call_tree_destroy)

/* The next node in depth-first order, parents first; NULL after the last. Keeps `*depth` in step. */
const struct call_node *call_node_next(const struct call_node *node, int *depth);

/* For building a tree of another shape. `label` must be interned. Sort it when it is whole. */
struct call_tree *call_tree_create_empty(void);
struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent, const char *label,
                                  const struct location *location);
void call_node_add(struct call_node *node, int64_t value);
void call_tree_sort(struct call_tree *tree, bool by_total);

/* Samples to merge into a tree, and what to call their nodes. Labels must be interned. */
struct call_source {
    struct view *view;
    const GArray *samples;
    unsigned shape;
    bool is_old; /* the amounts go to `old_self` */
    const char *(*location_label)(const struct call_source *source, const struct location *location);
    const char *(*thread_label)(const struct call_source *source, const struct thread *thread);
    const char *(*relabel)(const char *label, bool last); /* or NULL */
    const void *data;
};

/* For a tree of several sources: merge each into an empty one, then finish it, which sums and sorts. */
void call_tree_merge(struct call_tree *tree, const struct call_source *source);
void call_tree_finish(struct call_tree *tree);
