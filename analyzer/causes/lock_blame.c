#include "analyzer/causes/lock_blame.h"

#include "analyzer/causes/lock_names.h"
#include "analyzer/causes/lock_waits.h"

/* One process's. */
struct blame {
    GArray *rows;
    GArray *foreign; /* struct lock_entry */
};

/* The waiting for one lock that has no holder yet. */
struct unattributed {
    const char *name; /* the key */
    const struct node *waiter;
    int64_t wait_ns;
    double known_ns; /* the sum of `edges` */
    GPtrArray *edges;
    UT_hash_handle hh;
};

struct attribution {
    struct graph *graph;
    GHashTable *blames; /* by process */
    struct unattributed *locks;
};

/* The lock's index in that process. */
static int32_t index_in(const struct process *process, struct blame *blame, const struct unattributed *lock) {
    const struct node *waiter = lock->waiter;
    if (process == node_process(waiter) && waiter->object != NONE)
        return waiter->object;
    unsigned at = 0;
    while (at < blame->foreign->len && g_array_index(blame->foreign, struct lock_entry, at).name != lock->name)
        at++;
    struct lock_entry entry = {lock->name, waiter->object == NONE ? NULL : &node_process(waiter)->locks[waiter->object],
                               kind_has_waker(waiter->kind), true};
    g_array_append_vals(blame->foreign, &entry, at == blame->foreign->len);
    return (int32_t)(process->lock_count + at);
}

static void add_blame(struct attribution *attribution, const struct unattributed *lock, const struct thread *thread,
                      int32_t stack, int kind, int64_t time_ns) {
    struct blame *blame = g_hash_table_lookup(attribution->blames, thread->process);
    struct row row = {thread_index(thread),     stack, index_in(thread->process, blame, lock), kind, NONE, NONE,
                      .blame.blame_ns = time_ns};
    g_array_append_val(blame->rows, row);
}

/* The first waiter's time shows what the holders did, and those behind it waited for the same. */
static void attribute(struct attribution *attribution, const struct unattributed *lock) {
    const struct process *own = node_process(lock->waiter);
    int64_t left_ns = lock->wait_ns;
    double unshared_ns = lock->known_ns;
    POINTERS_EACH (const struct edge, lock->edges, edge) {
        const struct node *holder = edge->to;
        int32_t stack =
            holder->stack == NONE ? MIN(MARKER_STILL_HOLDING, node_process(holder)->unknown_stack) : holder->stack;
        bool is_last = edge == lock->edges->pdata[lock->edges->len - 1] || unshared_ns <= edge->time_ns;
        int64_t time_ns =
            is_last ? left_ns : MIN(graph_whole_ns((double)left_ns * edge->time_ns / unshared_ns), left_ns);
        /* A partner of a live process is not in the profile, and has no rows. */
        if (g_hash_table_contains(attribution->blames, node_process(holder)))
            add_blame(attribution, lock, holder->task->thread, stack, holder->kind, time_ns);
        else
            add_blame(attribution, lock, &own->nobody, own->unknown_holder_stack, KIND_OTHER, time_ns);
        left_ns -= time_ns;
        unshared_ns -= edge->time_ns;
    }
    if (left_ns)
        add_blame(attribution, lock, &own->nobody, own->unknown_holder_stack, KIND_OTHER, left_ns);
}

static struct unattributed *lock_of(struct attribution *attribution, const struct node *node) {
    struct unattributed *lock;
    HASH_FIND_PTR(attribution->locks, &node->lock, lock);
    if (!lock) {
        lock = g_memdup2(&(struct unattributed){node->lock, node, .edges = g_ptr_array_new()}, sizeof(*lock));
        HASH_ADD_PTR(attribution->locks, name, lock);
    }
    return lock;
}

static void add_edges(struct unattributed *lock, const struct node *node, bool only_foreign) {
    ARRAY_EACH (struct edge, node->edges, edge) {
        if (edge->to->lock == node->lock || (only_foreign && node_process(edge->to) == node_process(node)))
            continue;
        g_ptr_array_add(lock->edges, edge);
        lock->known_ns += edge->time_ns;
    }
}

static void gather(struct attribution *attribution, const struct process *process, GArray *rows) {
    struct graph *graph = attribution->graph;
    /* The locks that other processes held, by lock plus one. */
    g_autofree struct unattributed **shared = g_new0(struct unattributed *, process->lock_count + 1);
    ROWS_EACH (process, TABLE_WAITS, row) {
        const struct node *node = graph_find(graph, process_thread(process, row->thread), row->stack);
        if (node->lock && kind_has_waker(row->kind) && kind_has_waker(node->kind))
            lock_of(attribution, node)->wait_ns += row->waits.wait_ns;
    }
    THREADS_EACH (process, thread) {
        POINTERS_EACH (const struct node, graph_task(graph, thread)->waits, node) {
            bool is_shared = kind_is_lock(node->kind) && node->peers_ns > 0;
            if (node->lock && (is_shared || kind_has_waker(node->kind)))
                add_edges(lock_of(attribution, node), node, is_shared);
            if (node->lock && is_shared)
                shared[node->object + 1] = lock_of(attribution, node);
        }
    }
    ARRAY_EACH (struct row, rows, row) {
        if (row->stack == process->unknown_holder_stack && shared[row->lock + 1]) {
            shared[row->lock + 1]->wait_ns += row->blame.blame_ns;
            row->blame.blame_ns = 0;
        }
    }
}

static void destroy_unattributed(struct unattributed *lock) {
    g_ptr_array_unref(lock->edges);
    g_free(lock);
}

static void destroy_blame(void *data) {
    struct blame *blame = data;
    g_array_unref(blame->rows);
    g_array_unref(blame->foreign);
    g_free(blame);
}

static void *attribute_all(struct view *view) {
    struct attribution attribution = {graph_of(view), g_hash_table_new_full(NULL, NULL, NULL, destroy_blame), NULL};
    PROCESSES_EACH (view->profile, process) {
        struct blame blame = {process_copy_rows(process, TABLE_HOLDERS),
                              g_array_new(FALSE, FALSE, sizeof(struct lock_entry))};
        g_hash_table_insert(attribution.blames, (void *)process, g_memdup2(&blame, sizeof(blame)));
        gather(&attribution, process, blame.rows);
    }
    GRAPH_EACH (attribution.locks, lock)
        attribute(&attribution, lock);
    MAP_DESTROY(attribution.locks, destroy_unattributed);
    return attribution.blames;
}

/* A process's blame may be for the waits of others, so some processes alone have what they have among all. */
static const struct blame *blame_of(struct view *view, const struct process *process) {
    static const struct analysis analysis = {attribute_all, (GDestroyNotify)g_hash_table_unref};
    bool is_uncut = profile_find_process(view_whole(view)->profile, process) == process;
    return g_hash_table_lookup(view_result(is_uncut ? view_whole(view) : view, &analysis), process);
}

struct rows lock_blame_of(struct view *view, const struct process *process) {
    const GArray *rows = blame_of(view, process)->rows;
    return (struct rows){(const void *)rows->data, rows->len};
}

struct lock_entry lock_blame_entry(struct view *view, const struct process *process, int32_t lock) {
    if (lock >= (int32_t)process->lock_count)
        return g_array_index(blame_of(view, process)->foreign, struct lock_entry, (size_t)lock - process->lock_count);
    const struct lock *own = lock == NONE ? NULL : &process->locks[lock];
    const char *inferred = own && !kind_is_lock(own->kind) ? lock_names_inferred(view, process, lock) : NULL;
    return (struct lock_entry){inferred ?: view_lock_name(view, process, lock), own, inferred != NULL, false};
}
