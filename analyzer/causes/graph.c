/* The graph's nodes, and the edges that the library recorded. */
#include "analyzer/causes/graph.h"

#include "analyzer/causes/lock_names.h"
#include "analyzer/causes/origins.h"
#include "analyzer/causes/peers.h"
#include "analyzer/causes/wait_class.h"

#include <string.h>

enum { MOST_EDGES = 64, MOST_HOLDERS = 32, MOST_DEPTH = 64 };

static struct thread_group *find_group(struct graph *graph, const struct thread *thread) {
    struct thread_group key = {thread->process->program, .role = view_thread_role(graph->view, thread)}, *group;
    HASH_FIND(hh, graph->groups, &key.program, MAP_KEY_BYTES(group, program, role), group);
    if (!group) {
        key.tasks = g_ptr_array_new();
        group = g_memdup2(&key, sizeof(key));
        HASH_ADD(hh, graph->groups, program, MAP_KEY_BYTES(group, program, role), group);
    }
    return group;
}

const char *thread_group_name(const struct thread_group *group) {
    enum { KERNEL_NAME_BYTES = 15 };
    bool is_truncated = thread_group_first(group)->name == group->role && strlen(group->role) == KERNEL_NAME_BYTES &&
                        g_str_has_prefix(group->program, group->role);
    return is_truncated ? group->program : group->role;
}

static struct node *find_node(const struct graph *graph, struct task *task, int32_t stack) {
    struct node key = {task, .stack = stack}, *node;
    HASH_FIND(hh, graph->nodes, &key.task, MAP_KEY_BYTES(node, task, stack), node);
    return node;
}

static struct node *get_node(struct graph *graph, struct task *task, int32_t stack, int kind) {
    struct node *node = find_node(graph, task, stack);
    if (node)
        return node;
    node = g_memdup2(
        &(struct node){task, stack, kind, .object = NONE, .edges = g_array_new(FALSE, FALSE, sizeof(struct edge))},
        sizeof(*node));
    HASH_ADD(hh, graph->nodes, task, MAP_KEY_BYTES(node, task, stack), node);
    return node;
}

struct task *graph_task(struct graph *graph, const struct thread *thread) {
    struct task *task;
    HASH_FIND_PTR(graph->tasks, &thread, task);
    if (task)
        return task;
    task = g_memdup2(&(struct task){thread, find_group(graph, thread), .waits = g_ptr_array_new()}, sizeof(*task));
    HASH_ADD_PTR(graph->tasks, thread, task);
    task->running = get_node(graph, task, NONE, KIND_RUNNING);
    g_ptr_array_add(task->group->tasks, task);
    task->group->lifetime_ns += (double)thread->lifetime_ns;
    return task;
}

struct node *graph_find(const struct graph *graph, const struct thread *thread, int32_t stack) {
    struct task *task;
    HASH_FIND_PTR(graph->tasks, &thread, task);
    return task ? find_node(graph, task, stack) : NULL;
}

/* Threads of one group at one stack lead to the same origins, so one edge can stand for them all. */
static void fold_edge(struct node *from, struct edge folded) {
    ARRAY_EACH (struct edge, from->edges, edge) {
        if (edge->lock == folded.lock && edge->to->task->group == folded.to->task->group &&
            edge->to->stack == folded.to->stack &&
            (edge->to->stack == NONE || node_process(edge->to) == node_process(folded.to))) {
            edge->time_ns += folded.time_ns;
            return;
        }
    }
    from->unlinked_ns += folded.time_ns;
}

void graph_link(struct node *from, struct node *to, double time_ns, const char *lock) {
    struct edge *least = NULL;
    if (time_ns <= 0 || to == from)
        return;
    ARRAY_EACH (struct edge, from->edges, edge) {
        if (edge->to == to && edge->lock == lock) {
            edge->time_ns += time_ns;
            return;
        }
        least = least && least->time_ns <= edge->time_ns ? least : edge;
    }
    struct edge added = {to, time_ns, lock};
    if (!least || from->edges->len < MOST_EDGES) {
        g_array_append_val(from->edges, added);
    } else if (least->time_ns < time_ns) {
        struct edge evicted = *least;
        *least = added;
        fold_edge(from, evicted);
    } else {
        fold_edge(from, added);
    }
}

static struct node *node_of_row(struct graph *graph, const struct process *process, int32_t thread, int32_t stack,
                                int kind) {
    return get_node(graph, graph_task(graph, process_thread(process, thread)), stack, kind);
}

/* Closures that only start the thread's function do not add to the depth. */
static size_t depth_of(struct view *view, const struct process *process, int32_t stack) {
    const struct location *path[MOST_DEPTH];
    size_t depth = view_site_path(view, process, stack, path, MOST_DEPTH);
    while (depth > 1 && view_is_closure(path[depth - 1]->function) && view_is_closure(path[depth - 2]->function))
        depth--;
    return depth;
}

static bool is_unfinished(const struct thread *thread, const struct row *wait) {
    return thread->waiting.kind == wait->kind && thread->waiting.stack == wait->stack && wait->waits.count == 1 &&
           wait->waits.wait_ns >= thread->waiting.kept_ns;
}

static void add_waits(struct graph *graph, const struct process *process) {
    THREADS_EACH (process, thread)
        graph_task(graph, thread)->running->time_ns = (double)thread->lifetime_ns;
    ROWS_EACH (process, TABLE_WAITS, row) {
        struct node *node = node_of_row(graph, process, row->thread, row->stack, row->kind);
        double time_ns = (double)(kind_is_lock(row->kind) ? row->waits.wait_ns : row->waits.blocked_ns);
        if (!node->depth) {
            node->depth = depth_of(graph->view, process, row->stack);
            g_ptr_array_add(node->task->waits, node);
        }
        if (kind_is_lock(row->kind) && time_ns >= node->time_ns) {
            node->object = row->lock;
            node->lock = view_lock_name(graph->view, process, row->lock);
        }
        node->time_ns += time_ns;
        node->task->waited_ns += time_ns;
        node->count += row->waits.count;
        node->woken_ns += row->other_thread == NONE ? 0 : time_ns;
        node->woken_count += row->other_thread == NONE ? 0 : row->waits.count;
        node->holding_ns += (double)row->waits.holding_ns;
        node->longest_ns = MAX(node->longest_ns, is_unfinished(node->task->thread, row) ? 0 : row->waits.max_ns);
        node->task->running->time_ns = MAX(node->task->running->time_ns - time_ns, 0);
    }
}

static int compare_blame(const void *left, const void *right) {
    const struct row *a = *(const struct row *const *)left, *b = *(const struct row *const *)right;
    return quantity_descending(a->blame.blame_ns, b->blame.blame_ns);
}

/* The rows of one lock's blame that get edges: the largest. */
struct holders {
    struct holder {
        const struct row *row;
        double alike_ns; /* of smaller rows at its stack */
    } largest[MOST_HOLDERS];
    unsigned count;
    double other_ns;
};

/* Rows come largest first. */
static void add_holder(struct holders *holders, const struct row *row) {
    if (holders->count < MOST_HOLDERS) {
        holders->largest[holders->count++].row = row;
        return;
    }
    for (struct holder *holder = holders->largest; holder < holders->largest + MOST_HOLDERS; holder++) {
        if (holder->row->stack == row->stack && holder->row->kind == row->kind) {
            holder->alike_ns += (double)row->blame.blame_ns;
            return;
        }
    }
    holders->other_ns += (double)row->blame.blame_ns;
}

/* A thread does not wait for its own holds. What gets no edge stays with the wait, and so with its lock. */
static void link_to_holders(struct graph *graph, const struct process *process, const struct row *wait,
                            const struct holders *holders) {
    struct node *node = node_of_row(graph, process, wait->thread, wait->stack, wait->kind);
    const char *name = view_lock_name(graph->view, process, wait->lock);
    const struct holder *end = holders->largest + holders->count;
    double total_ns = holders->other_ns;
    for (const struct holder *holder = holders->largest; holder < end; holder++) {
        const struct row *row = holder->row;
        total_ns += holder->alike_ns +
                    (row->thread == wait->thread && row->kind != KIND_HAND_OFF ? 0 : (double)row->blame.blame_ns);
    }
    for (const struct holder *holder = holders->largest; holder < end && total_ns > 0; holder++) {
        const struct row *row = holder->row;
        double time_ns = (double)wait->waits.wait_ns * ((double)row->blame.blame_ns + holder->alike_ns) / total_ns;
        if (row->thread != NONE && row->thread != wait->thread && row->kind != KIND_HAND_OFF)
            graph_link(node, node_of_row(graph, process, row->thread, row->stack, row->kind), time_ns, name);
    }
}

static void link_locks(struct graph *graph, const struct process *process) {
    g_autoptr(GPtrArray) blame = g_ptr_array_new();
    g_autoptr(GHashTable) by_lock = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    ROWS_EACH (process, TABLE_HOLDERS, row)
        g_ptr_array_add(blame, (void *)row);
    g_ptr_array_sort(blame, compare_blame);
    POINTERS_EACH (const struct row, blame, row) {
        struct holders *holders = g_hash_table_lookup(by_lock, GINT_TO_POINTER(row->lock));
        if (!holders)
            g_hash_table_insert(by_lock, GINT_TO_POINTER(row->lock), holders = g_new0(struct holders, 1));
        add_holder(holders, row);
    }
    ROWS_EACH (process, TABLE_WAITS, row) {
        const struct holders *holders = g_hash_table_lookup(by_lock, GINT_TO_POINTER(row->lock));
        if (holders && kind_is_lock(row->kind))
            link_to_holders(graph, process, row, holders);
    }
}

/* The table covers the whole run, so for a cut the slices have to serve. */
static void link_causes(struct graph *graph, const struct process *process) {
    ROWS_EACH (process, TABLE_CAUSES, row) {
        struct node *node = graph_find(graph, process_thread(process, row->thread), row->stack);
        if (!node || kind_is_lock(node->kind))
            continue;
        if (row->causes.count && node->object == NONE)
            node->object = row->lock;
        if (graph->view->profile->uncut || row->other_thread == NONE)
            continue;
        if (row->other_stack == NONE) {
            peers_add(node, graph_task(graph, &process->threads[row->other_thread]), (double)row->causes.cause_ns);
        } else if (row->causes.cause_ns) {
            struct node *to = node_of_row(graph, process, row->other_thread, row->other_stack, row->kind);
            graph_link(node, to, (double)row->causes.cause_ns, NULL);
        }
    }
}

/* Scaling never takes an edge past the time of what it leads to. */
static void scale_edge(struct node *node, struct edge *edge, double scale) {
    const struct node *to = edge->to;
    double scaled_ns = edge->time_ns * scale;
    if (to->kind == KIND_RUNNING) {
        /* The waker started after the wait began, and the time before that is the wait's own. */
        edge->time_ns = MIN(scaled_ns, to->task->running->time_ns);
        return;
    }
    edge->time_ns = MIN(scaled_ns, MAX(edge->time_ns, to->time_ns * (double)node->task->thread->count));
    node->unlinked_ns += scaled_ns - edge->time_ns;
}

/* Short waits were sampled, so their causes are scaled to the time that was measured. */
static void fit_causes(struct node *node) {
    double known_ns = node_caused_ns(node) + node->peers_ns;
    if (kind_is_lock(node->kind) || known_ns <= 0)
        return;
    double scale = CLAMP(known_ns, node->woken_ns, node->time_ns) / known_ns;
    node->unlinked_ns *= scale;
    ARRAY_EACH (struct edge, node->edges, edge)
        scale_edge(node, edge, scale);
    node->peers_ns *= scale;
}

static void *create_graph(struct view *view) {
    struct graph *graph = g_new0(struct graph, 1);
    graph->lock_names = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    graph->view = view;
    graph->span_ns = MAX((double)profile_span_ns(view->profile), 1);
    graph->users = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    PROCESSES_EACH (view->profile, process) {
        add_waits(graph, process);
        link_locks(graph, process);
        link_causes(graph, process);
    }
    GRAPH_EACH (graph->nodes, node)
        fit_causes(node);
    peers_link(graph);
    lock_names_assign(graph);
    wait_class_assign(graph);
    origins_trace(graph);
    return graph;
}

static void destroy_node(struct node *node) {
    g_array_unref(node->edges);
    g_clear_pointer(&node->peers, g_array_unref);
    g_free(node);
}

static void destroy_task(struct task *task) {
    g_ptr_array_unref(task->waits);
    g_free(task);
}

static void destroy_group(struct thread_group *group) {
    g_ptr_array_unref(group->tasks);
    g_free(group);
}

static void destroy_graph(void *data) {
    struct graph *graph = data;
    g_hash_table_unref(graph->lock_names);
    MAP_DESTROY(graph->nodes, destroy_node);
    MAP_DESTROY(graph->tasks, destroy_task);
    MAP_DESTROY(graph->groups, destroy_group);
    MAP_DESTROY(graph->origins, g_free);
    g_hash_table_unref(graph->users);
    g_free(graph);
}

struct graph *graph_of(struct view *view) {
    static const struct analysis analysis = {create_graph, destroy_graph};
    return view_result(view, &analysis);
}
