#include "analyzer/figures/call_tree.h"

#include "analyzer/base/hash.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"
#include "analyzer/figures/samples.h"

#include <string.h>

/* Most nodes have few children, and a hash table would miss the cache for each. */
enum { SCANNED_CHILDREN = 8 };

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
    int count = 0;
    struct call_node *unscanned = parent->first_child;
    for (; unscanned && count < SCANNED_CHILDREN; unscanned = unscanned->next_sibling, count++)
        if (unscanned->label == label)
            return unscanned;
    struct call_node key = {
        .label = label, .location = location, .parent = parent, .next_sibling = parent->first_child};
    struct call_node *node = unscanned ? g_hash_table_lookup(tree->nodes, &key) : NULL;
    if (node)
        return node;
    node = parent->first_child = arena_copy(&tree->arena, &key, sizeof(key));
    tree->node_count++;
    if (unscanned)
        g_hash_table_add(tree->nodes, node);
    else if (count == SCANNED_CHILDREN)
        for (struct call_node *child = node; child; child = child->next_sibling)
            g_hash_table_add(tree->nodes, child);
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

/* `children` is scratch. */
static void sort_children(struct call_node *node, GCompareFunc compare, GPtrArray *children) {
    struct call_node *first = node->first_child;
    if (!first || !first->next_sibling ||
        (!first->next_sibling->next_sibling && compare(&first, &first->next_sibling) < 0))
        return;
    g_ptr_array_set_size(children, 0);
    for (struct call_node *child = first; child; child = child->next_sibling)
        g_ptr_array_add(children, child);
    g_ptr_array_sort(children, compare);
    node->first_child = NULL;
    for (unsigned i = children->len; i-- > 0;) {
        struct call_node *child = children->pdata[i];
        child->next_sibling = node->first_child;
        node->first_child = child;
    }
}

void call_tree_sort(struct call_tree *tree, bool by_total) {
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    int depth = 0;
    for (struct call_node *node = &tree->root; node; node = (struct call_node *)call_node_next(node, &depth))
        sort_children(node, by_total ? compare_totals : compare_labels, children);
}

/* One pass, which sorts on the way down and sums on the way up, since a large tree does not fit in the cache. */
void call_tree_finish(struct call_tree *tree) {
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    for (struct call_node *node = &tree->root;; node = node->next_sibling) {
        sort_children(node, compare_labels, children);
        while (node->first_child) {
            node = node->first_child;
            sort_children(node, compare_labels, children);
        }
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

struct builder {
    const struct call_source *source;
    struct call_tree *tree;
    GPtrArray *labels;  /* two for each location's id: within a stack, and at its end */
    GArray *known;      /* struct known_call, by id */
    GPtrArray *pending; /* scratch */
};

/* Where a call was last put, which spares the walk from the root. */
struct known_call {
    const struct call_node *top;
    struct call_node *node;
};

static const char *relabelled(const struct call_source *source, const char *label, bool last) {
    return source->relabel ? source->relabel(label, last) : label;
}

static struct call_node *add_call(struct builder *builder, struct call_node *parent, const struct call *call,
                                  bool last) {
    const struct call_source *source = builder->source;
    unsigned index = call->location->id * 2 + last;
    if (index >= builder->labels->len)
        g_ptr_array_set_size(builder->labels, (int)index + 1);
    void **label = &builder->labels->pdata[index];
    if (!*label)
        *label = (void *)relabelled(source, source->location_label(source, call->location), last);
    return call_tree_child(builder->tree, parent, *label, call->location);
}

static struct call_node *add_reversed(struct builder *builder, struct call_node *node, const struct call *call) {
    for (; call; call = call->caller)
        node = add_call(builder, node, call, !call->caller);
    return node;
}

static struct call_node *add_forward(struct builder *builder, struct call_node *top, const struct call *innermost) {
    if (innermost->id > builder->known->len)
        g_array_set_size(builder->known, innermost->id + innermost->id / 8);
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

void call_tree_merge(struct call_tree *tree, const struct call_source *source) {
    g_autoptr(GArray) known = g_array_new(FALSE, TRUE, sizeof(struct known_call));
    g_autoptr(GPtrArray) labels = g_ptr_array_new(), pending = g_ptr_array_new();
    struct builder builder = {source, tree, labels, known, pending};
    const struct thread *thread = NULL;
    struct call_node *top = &tree->root;
    size_t done = 0;
    SAMPLES_EACH (source->samples, sample) {
        progress_show("Merging stacks", done++, source->samples->len);
        if (source->shape & CALL_TREE_THREADS && (!thread || sample->thread != thread)) {
            thread = sample->thread;
            top = call_tree_child(tree, &tree->root, relabelled(source, source->thread_label(source, thread), false),
                                  NULL);
        }
        const struct call *call = view_sample_call(source->view, sample);
        struct call_node *node = (source->shape & CALL_TREE_REVERSE ? add_reversed : add_forward)(&builder, top, call);
        *(source->is_old ? &node->old_self : &node->self) += sample->value;
    }
}

static const char *label_location(const struct call_source *source, const struct location *location) {
    return view_label(source->view, location);
}

static const char *label_thread(const struct call_source *source, const struct thread *thread) {
    return (source->shape & CALL_TREE_ROLES ? view_role_label : view_thread_label)(source->view, thread);
}

struct call_tree *call_tree_create(struct view *view, const GArray *samples, unsigned shape,
                                   const char *(*relabel)(const char *label, bool last)) {
    struct call_tree *tree = call_tree_create_empty();
    call_tree_merge(tree,
                    &(struct call_source){view, samples, shape, false, label_location, label_thread, relabel, NULL});
    call_tree_finish(tree);
    return tree;
}

struct call_tree *call_tree_of_view(struct view *view) {
    g_autoptr(GArray) samples = samples_of_view(view, view->metric);
    return call_tree_create(
        view, samples, CALL_TREE_THREADS | CALL_TREE_ROLES | (view->options.reverse ? CALL_TREE_REVERSE : 0), NULL);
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
