#include "analyzer/model/call_tree.h"

#include "analyzer/base/hash.h"
#include "analyzer/base/progress.h"

#include <string.h>

static guint hash_node(const void *key) {
    const struct call_node *node = key;
    return hash_pair(node->parent, node->label);
}

static gboolean equal_nodes(const void *left, const void *right) {
    const struct call_node *a = left, *b = right;
    return a->parent == b->parent && a->label == b->label;
}

struct call_tree *call_tree_create_empty(void) {
    struct call_tree *tree = g_new0(struct call_tree, 1);
    tree->root.label = g_intern_static_string("all");
    tree->node_count = 1;
    tree->nodes = g_hash_table_new_full(hash_node, equal_nodes, g_free, NULL);
    return tree;
}

struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent, const char *label,
                                  const struct location *location) {
    if (parent->first_child && parent->first_child->label == label)
        return parent->first_child;
    struct call_node key = {
        .label = label, .location = location, .parent = parent, .next_sibling = parent->first_child};
    struct call_node *node = parent->first_child ? g_hash_table_lookup(tree->nodes, &key) : NULL;
    if (!node) {
        node = parent->first_child = g_memdup2(&key, sizeof(key));
        g_hash_table_add(tree->nodes, node);
        tree->node_count++;
    }
    return node;
}

void call_node_add(struct call_node *node, int64_t value) {
    node->self += value;
    for (; node; node = node->parent)
        node->total += value;
}

static int compare_labels(const void *left, const void *right) {
    return strcmp((*(struct call_node *const *)left)->label, (*(struct call_node *const *)right)->label);
}

static int compare_totals(const void *left, const void *right) {
    const struct call_node *a = *(struct call_node *const *)left, *b = *(struct call_node *const *)right;
    return quantity_descending(a->total, b->total) ?: strcmp(a->label, b->label);
}

void call_tree_sort(struct call_tree *tree, bool by_total) {
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    int depth = 0;
    for (struct call_node *node = &tree->root; node; node = (struct call_node *)call_node_next(node, &depth)) {
        g_ptr_array_set_size(children, 0);
        for (struct call_node *child = node->first_child; child; child = child->next_sibling)
            g_ptr_array_add(children, child);
        g_ptr_array_sort(children, by_total ? compare_totals : compare_labels);
        node->first_child = NULL;
        for (unsigned i = children->len; i-- > 0;) {
            struct call_node *child = children->pdata[i];
            child->next_sibling = node->first_child;
            node->first_child = child;
        }
    }
}

static const char *keep_label(const char *label, bool last G_GNUC_UNUSED) {
    return label;
}

struct call_tree *call_tree_create(struct view *view, const GArray *samples, unsigned shape) {
    return call_tree_create_labelled(view, samples, shape, keep_label);
}

struct call_tree *call_tree_create_labelled(struct view *view, const GArray *samples, unsigned shape,
                                            const char *(*relabel)(const char *label, bool last)) {
    struct call_tree *tree = call_tree_create_empty();
    g_autoptr(GPtrArray) path = g_ptr_array_new();
    size_t done = 0;
    SAMPLES_EACH (samples, sample) {
        progress_show("Merging stacks", done++, samples->len);
        g_ptr_array_set_size(path, 0);
        for (const struct call *call = view_sample_call(view, sample); call; call = call->caller)
            g_ptr_array_add(path, (void *)call->location);
        struct call_node *node = &tree->root;
        if (shape & CALL_TREE_THREADS)
            node = call_tree_child(tree, node, relabel(view_thread_label(view, sample->thread), false), NULL);
        for (unsigned i = 0; i < path->len; i++) {
            const struct location *location = path->pdata[shape & CALL_TREE_REVERSE ? i : path->len - 1 - i];
            node = call_tree_child(tree, node, relabel(view_label(view, location), i + 1 == path->len), location);
        }
        call_node_add(node, sample->value);
    }
    call_tree_sort(tree, false);
    return tree;
}

struct call_tree *call_tree_of_view(struct view *view) {
    g_autoptr(GArray) samples = view_samples(view, view->metric);
    return call_tree_create(view, samples, CALL_TREE_THREADS | (view->options.reverse ? CALL_TREE_REVERSE : 0));
}

void call_tree_destroy(struct call_tree *tree) {
    if (!tree)
        return;
    g_hash_table_unref(tree->nodes);
    g_free(tree);
}

const struct call_node *call_node_next(const struct call_node *node, int *depth) {
    if (node->first_child) {
        ++*depth;
        return node->first_child;
    }
    for (; node && !node->next_sibling; node = node->parent)
        --*depth;
    return node ? node->next_sibling : NULL;
}
