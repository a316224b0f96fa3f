#include "analyzer/causes/lock_names.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/causes/lock_waits.h"

/* Some locks put each waiter to sleep on an object of its own, so the waits are named by where they were made. */
static bool waits_alike(struct view *view, const struct node *a, const struct node *b) {
    if (!a->lock || !b->lock || a->kind != b->kind || !kind_has_waker(a->kind))
        return false;
    return g_str_equal(node_process(a)->locks[a->object].origin, "first-used") &&
           g_str_equal(node_process(b)->locks[b->object].origin, "first-used") &&
           view_call(view, node_process(a), a->stack)->caller && view_call(view, node_process(b), b->stack)->caller &&
           view_call(view, node_process(a), a->stack)->caller->location->function ==
               view_call(view, node_process(b), b->stack)->caller->location->function;
}

static const char *root_name(GHashTable *merged, const char *name) {
    for (const char *next; (next = g_hash_table_lookup(merged, name));)
        name = next;
    return name;
}

static void merge_names(struct graph *graph) {
    g_autoptr(GHashTable) merged = g_hash_table_new(NULL, NULL);
    GRAPH_EACH (graph->nodes, node) {
        ARRAY_EACH (const struct edge, node->edges, edge) {
            if (!waits_alike(graph->view, node, edge->to))
                continue;
            const char *own = root_name(merged, node->lock), *other = root_name(merged, edge->to->lock);
            bool is_heavier = node->time_ns >= edge->to->time_ns;
            if (own != other)
                g_hash_table_insert(merged, (void *)(is_heavier ? other : own), (void *)(is_heavier ? own : other));
        }
    }
    GRAPH_EACH (graph->nodes, node)
        if (node->lock && kind_has_waker(node->kind))
            node->lock = root_name(merged, node->lock);
}

const char *lock_names_inferred(struct view *view, const struct process *process, int32_t lock) {
    const char **names = g_hash_table_lookup(graph_of(view_whole(view))->lock_names, process->id);
    return names && lock != NONE ? names[lock] : NULL;
}

static void name_nodes(struct graph *graph, const struct process *process, bool is_whole) {
    ROWS_EACH (process, TABLE_WAITS, row) {
        struct lock_verdict verdict = lock_waits_classify(graph->view, process, row);
        struct node *node = graph_find(graph, process_thread(process, row->thread), row->stack);
        /* A wait that has never ended has no object. */
        node->is_named_lock = node->kind == KIND_FUTEX && verdict.has_locking_name && verdict.lock == NONE &&
                              node->longest_ns == 0 &&
                              node->time_ns > PERCENT_OF(graph->span_ns, NAMED_LOCK_LEAST_PERCENT_OF_RUN);
        if (verdict.lock_class != LOCK_CLASS_INFERRED || !kind_has_waker(node->kind))
            continue;
        node->object = verdict.lock;
        node->lock = is_whole ? view_lock_name(graph->view, process, verdict.lock)
                              : lock_names_inferred(graph->view, process, verdict.lock);
    }
}

static void keep_name(struct graph *graph, const struct node *node) {
    const struct process *process = node_process(node);
    const char **names = g_hash_table_lookup(graph->lock_names, process->id);
    if (!names)
        g_hash_table_insert(graph->lock_names, (void *)process->id, names = g_new0(const char *, process->lock_count));
    names[node->object] = node->lock;
}

void lock_names_assign(struct graph *graph) {
    bool is_whole = view_whole(graph->view) == graph->view;
    PROCESSES_EACH (graph->view->profile, process)
        name_nodes(graph, process, is_whole);
    if (is_whole)
        merge_names(graph);
    GRAPH_EACH (graph->nodes, node) {
        if (!node->lock || !kind_has_waker(node->kind))
            continue;
        keep_name(graph, node);
        ARRAY_EACH (struct edge, node->edges, edge)
            edge->lock = node->lock;
    }
}
