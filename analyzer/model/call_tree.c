#include "analyzer/model/call_tree.h"

#include "analyzer/base/hash.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"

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
    tree->root.label = words_intern_exact("all");
    tree->node_count = 1;
    tree->nodes = g_hash_table_new(hash_node, equal_nodes);
    return tree;
}

struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent, const char *label,
                                  const struct location *location) {
    struct call_node *sibling = parent->first_child;
    if (sibling && sibling->label == label)
        return sibling;
    struct call_node key = {.label = label, .location = location, .parent = parent, .next_sibling = sibling};
    struct call_node *node = sibling && sibling->next_sibling ? g_hash_table_lookup(tree->nodes, &key) : NULL;
    if (node)
        return node;
    node = parent->first_child = arena_copy(&tree->arena, &key, sizeof(key));
    tree->node_count++;
    if (sibling && !sibling->next_sibling)
        g_hash_table_add(tree->nodes, sibling);
    if (sibling)
        g_hash_table_add(tree->nodes, node);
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

/* For a tree that has only `self` values: one pass, where call_node_add walks to the root each time. */
static void sum_totals(struct call_tree *tree) {
    for (struct call_node *node = &tree->root;; node = node->next_sibling) {
        while (node->first_child)
            node = node->first_child;
        for (;; node = node->parent) {
            node->total += node->self;
            if (!node->parent)
                return;
            node->parent->total += node->total;
            if (node->next_sibling)
                break;
        }
    }
}

void call_tree_sort(struct call_tree *tree, bool by_total) {
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    int depth = 0;
    for (struct call_node *node = &tree->root; node; node = (struct call_node *)call_node_next(node, &depth)) {
        if (!node->first_child || !node->first_child->next_sibling)
            continue;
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

struct builder {
    struct view *view;
    struct call_tree *tree;
    const char *(*relabel)(const char *label, bool last);
    GArray *known;      /* struct known_call, by id */
    GPtrArray *pending; /* scratch */
};

/* Where a call was last put, which spares the walk from the root. */
struct known_call {
    const struct call_node *top;
    struct call_node *node;
};

static struct call_node *add_call(struct builder *builder, struct call_node *parent, const struct call *call,
                                  bool last) {
    const char *label = builder->relabel(view_label(builder->view, call->location), last);
    return call_tree_child(builder->tree, parent, label, call->location);
}

static struct call_node *add_reversed(struct builder *builder, struct call_node *node, const struct call *call) {
    for (; call; call = call->caller)
        node = add_call(builder, node, call, !call->caller);
    return node;
}

static struct call_node *add_forward(struct builder *builder, struct call_node *top, const struct call *innermost) {
    if (innermost->id > builder->known->len)
        g_array_set_size(builder->known, innermost->id);
    struct known_call *known = (struct known_call *)(void *)builder->known->data;
    const struct call *call = innermost->caller;
    for (; call && known[call->id].top != top; call = call->caller)
        g_ptr_array_add(builder->pending, (void *)call);
    struct call_node *node = call ? known[call->id].node : top;
    while (builder->pending->len) {
        call = g_ptr_array_steal_index(builder->pending, builder->pending->len - 1);
        node = add_call(builder, node, call, false);
        known[call->id] = (struct known_call){top, node};
    }
    return add_call(builder, node, innermost, true);
}

struct call_tree *call_tree_create_labelled(struct view *view, const GArray *samples, unsigned shape,
                                            const char *(*relabel)(const char *label, bool last)) {
    g_autoptr(GArray) known = g_array_new(FALSE, TRUE, sizeof(struct known_call));
    g_autoptr(GPtrArray) pending = g_ptr_array_new();
    struct builder builder = {view, call_tree_create_empty(), relabel, known, pending};
    size_t done = 0;
    SAMPLES_EACH (samples, sample) {
        progress_show("Merging stacks", done++, samples->len);
        struct call_node *top = &builder.tree->root;
        if (shape & CALL_TREE_THREADS)
            top = call_tree_child(builder.tree, top, relabel(view_thread_label(view, sample->thread), false), NULL);
        const struct call *call = view_sample_call(view, sample);
        struct call_node *node = (shape & CALL_TREE_REVERSE ? add_reversed : add_forward)(&builder, top, call);
        node->self += sample->value;
    }
    sum_totals(builder.tree);
    call_tree_sort(builder.tree, false);
    return builder.tree;
}

struct call_tree *call_tree_of_view(struct view *view) {
    g_autoptr(GArray) samples = view_samples(view, view->metric);
    return call_tree_create(view, samples, CALL_TREE_THREADS | (view->options.reverse ? CALL_TREE_REVERSE : 0));
}

void call_tree_destroy(struct call_tree *tree) {
    if (!tree)
        return;
    g_hash_table_unref(tree->nodes);
    arena_deinit(&tree->arena);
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
