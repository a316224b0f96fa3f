#include "analyzer/causes/locks_inferred.h"

#include "analyzer/figures/locks.h"

enum { MOST_LAYERS = 24 };

enum hint { HINT_NONE, HINT_LOCK, HINT_CONDITION };

/* What is known of one entry among a process's locks. */
struct evidence {
    double looks, releases; /* of waits that were looked back on, and how often the waiter then signalled */
    GHashTable *wakers, *releasers, *waiters; /* functions */
    GHashTable *threads;                      /* that waited */
    bool passes_on;                           /* one of those woke another */
};

/* What the wrappers around a wait call themselves. The outermost counts: a mutex may be made of a condition. */
static enum hint hint_of(struct view *view, const struct node *node) {
    static GRegex *locks, *conditions;
    locks = locks ?: g_regex_new("[Mm]utex|Lock|(^|_|::)(rw)?lock", 0, 0, NULL);
    conditions = conditions ?: g_regex_new("[Cc]ond|Await|When|atomic_wait|[Oo]nce|mp[sm]c|[Bb]arrier", 0, 0, NULL);
    const struct location *site = view_site(view, node_process(node), node->stack);
    const struct call *call = view_call(view, node_process(node), node->stack)->caller;
    enum hint hint = HINT_NONE;
    for (int i = 0; call && call->location != site && i < MOST_LAYERS; i++, call = call->caller) {
        const char *name = view_brief_name(view, call->location->function);
        hint = g_regex_match(conditions, name, 0, NULL) ? HINT_CONDITION
               : g_regex_match(locks, name, 0, NULL)    ? HINT_LOCK
                                                        : hint;
    }
    return hint;
}

/* The program's own function that makes the call, even if it only passes on. */
static void *function_of(struct view *view, const struct process *process, int32_t stack) {
    const struct call *call = view_call(view, process, stack);
    while (call->caller && view_is_wrapper(view, call->location) &&
           !g_ptr_array_find((GPtrArray *)view_inferred_wrappers(view), call->location->function, NULL))
        call = call->caller;
    return (void *)call->location->function;
}

static struct evidence *evidence_of(struct evidence *all, int32_t object) {
    struct evidence *evidence = &all[object];
    if (!evidence->wakers)
        *evidence = (struct evidence){.wakers = g_hash_table_new(NULL, NULL),
                                      g_hash_table_new(NULL, NULL),
                                      g_hash_table_new(NULL, NULL),
                                      g_hash_table_new(NULL, NULL)};
    return evidence;
}

static struct node *waker_node(struct graph *graph, const struct process *process, const struct row *row) {
    struct node *node = graph_find(graph, process_thread(process, row->thread), row->stack);
    return node && kind_has_waker(node->kind) && node->object != NONE ? node : NULL;
}

static void gather(struct graph *graph, const struct process *process, struct evidence *all) {
    struct view *view = graph->view;
    ROWS_EACH (process, TABLE_CAUSES, row) {
        if (!row->causes.count || row->lock == NONE)
            continue;
        struct evidence *evidence = evidence_of(all, row->lock);
        evidence->looks += (double)row->causes.count;
        g_hash_table_add(evidence->waiters, function_of(view, process, row->stack));
        g_hash_table_add(evidence->threads, GINT_TO_POINTER(row->thread));
    }
    ROWS_EACH (process, TABLE_WAITS, row) {
        const struct node *node = waker_node(graph, process, row);
        if (!node || row->other_thread == NONE || row->other_stack == NONE)
            continue;
        struct evidence *evidence = evidence_of(all, node->object);
        g_hash_table_add(evidence->wakers, function_of(view, process, row->other_stack));
        evidence->passes_on |= g_hash_table_contains(evidence->threads, GINT_TO_POINTER(row->other_thread));
    }
    ROWS_EACH (process, TABLE_RELEASES, row) {
        if (row->lock == NONE || row->other_stack == NONE)
            continue;
        evidence_of(all, row->lock)->releases += (double)row->releases.count;
        g_hash_table_add(all[row->lock].releasers, function_of(view, process, row->other_stack));
    }
}

/* A queue's users also wait and then signal, but in one function, or in another than the one that woke them. */
static bool has_release_function(const struct evidence *evidence) {
    GHashTableIter at;
    g_hash_table_iter_init(&at, evidence->releasers);
    for (void *function; g_hash_table_iter_next(&at, &function, NULL);)
        if (g_hash_table_contains(evidence->wakers, function) && !g_hash_table_contains(evidence->waiters, function))
            return true;
    return false;
}

static bool behaves_as_lock(struct view *view, const struct node *node, const struct evidence *evidence) {
    enum hint hint = hint_of(view, node);
    bool is_given_back = evidence->looks > 0 && evidence->releases >= evidence->looks * 0.3;
    /* Runtimes make events of a new semaphore each, which they call a lock and release as they free it. */
    if (node->kind == KIND_SEMAPHORE && g_str_equal(node_process(node)->locks[node->object].origin, "allocated"))
        return is_given_back && evidence->passes_on;
    if (hint == HINT_LOCK)
        return true;
    return is_given_back &&
           ((node->kind != KIND_CONDITION && hint != HINT_CONDITION) || has_release_function(evidence));
}

static void find_in_process(struct graph *graph, const struct process *process) {
    g_autofree struct evidence *all = g_new0(struct evidence, process->lock_count + 1);
    gather(graph, process, all);
    ROWS_EACH (process, TABLE_WAITS, row) {
        struct node *node = waker_node(graph, process, row);
        if (node && !node->lock && behaves_as_lock(graph->view, node, evidence_of(all, node->object)))
            node->lock = locks_name(graph->view, process, node->object);
    }
    for (struct evidence *evidence = all; evidence < all + process->lock_count; evidence++) {
        GHashTable *sets[] = {evidence->wakers, evidence->releasers, evidence->waiters, evidence->threads};
        for (size_t i = 0; evidence->wakers && i < G_N_ELEMENTS(sets); i++)
            g_hash_table_unref(sets[i]);
    }
}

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

/* Waiters that wake each other wait for one lock. */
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
    GRAPH_EACH (graph->nodes, node) {
        if (!node->lock || !kind_has_waker(node->kind))
            continue;
        node->lock = root_name(merged, node->lock);
        ARRAY_EACH (struct edge, node->edges, edge)
            edge->lock = node->lock;
    }
}

/* One lock's blame that the profile lacks. */
struct debt {
    const char *name; /* the key */
    const struct node *waiter;
    int64_t wait_ns;
    double known_ns; /* the sum of `edges` */
    GPtrArray *edges;
    UT_hash_handle hh;
};

/* The process's entry of that name, which is added if need be. */
static int32_t entry_in(struct process *process, const struct debt *debt) {
    const struct process *home = node_process(debt->waiter);
    if (process == home && debt->waiter->object != NONE)
        return debt->waiter->object;
    for (size_t i = process->lock_count; i-- > 0 && process->locks[i].name;)
        if (process->locks[i].name == debt->name)
            return (int32_t)i;
    const char *origin = debt->waiter->object == NONE ? "other" : home->locks[debt->waiter->object].origin;
    process->locks = g_renew(struct lock, process->locks, process->lock_count + 1);
    process->locks[process->lock_count] =
        (struct lock){debt->waiter->kind, origin, NONE, process->unknown_stack, .name = debt->name};
    return (int32_t)process->lock_count++;
}

static void add_blame(const struct debt *debt, const struct thread *thread, int32_t stack, int kind, int64_t time_ns) {
    struct process *process = (struct process *)thread->process;
    struct rows *blame = &process->tables[TABLE_BLAME];
    int32_t index = thread == &process->nobody ? NONE : (int32_t)(thread - process->threads);
    struct row row = {index, stack, entry_in(process, debt), kind, NONE, NONE, .blame.blame_ns = time_ns};
    blame->rows = g_renew(struct row, blame->rows, blame->count + 1);
    blame->rows[blame->count++] = row;
}

/* The first waiter's time shows what the holders did, and those behind it waited for the same. */
static void settle(const struct debt *debt) {
    const struct process *home = node_process(debt->waiter);
    int64_t left_ns = debt->wait_ns;
    double unshared_ns = debt->known_ns;
    POINTERS_EACH (const struct edge, debt->edges, edge) {
        const struct node *holder = edge->to;
        int32_t stack =
            holder->stack == NONE ? MIN(MARKER_STILL_HOLDING, node_process(holder)->unknown_stack) : holder->stack;
        bool is_last = edge == debt->edges->pdata[debt->edges->len - 1] || unshared_ns <= edge->time_ns;
        int64_t time_ns =
            is_last ? left_ns : MIN(graph_whole_ns((double)left_ns * edge->time_ns / unshared_ns), left_ns);
        add_blame(debt, holder->actor->thread, stack, holder->kind, time_ns);
        left_ns -= time_ns;
        unshared_ns -= edge->time_ns;
    }
    if (left_ns)
        add_blame(debt, &home->nobody, home->unknown_holder_stack, KIND_OTHER, left_ns);
}

static struct debt *debt_of(struct debt **debts, const struct node *node) {
    struct debt *debt;
    HASH_FIND_PTR(*debts, &node->lock, debt);
    if (!debt) {
        debt = g_memdup2(&(struct debt){node->lock, node, .edges = g_ptr_array_new()}, sizeof(*debt));
        HASH_ADD_PTR(*debts, name, debt);
    }
    return debt;
}

static void add_edges(struct debt *debt, const struct node *node, bool only_abroad) {
    ARRAY_EACH (struct edge, node->edges, edge) {
        if (edge->to->lock == node->lock || (only_abroad && node_process(edge->to) == node_process(node)))
            continue;
        g_ptr_array_add(debt->edges, edge);
        debt->known_ns += edge->time_ns;
    }
}

static void open_debts(struct graph *graph, struct process *process, struct debt **debts) {
    g_autofree struct debt **abroad = g_new0(struct debt *, process->lock_count + 1); /* by lock plus one */
    ROWS_EACH (process, TABLE_WAITS, row) {
        const struct node *node = graph_find(graph, process_thread(process, row->thread), row->stack);
        if (!node->lock || !kind_has_waker(row->kind) || !kind_has_waker(node->kind))
            continue;
        row->lock = node->object;
        process->locks[row->lock].name = node->lock;
        debt_of(debts, node)->wait_ns += row->waits.wait_ns;
    }
    THREADS_EACH (process, thread) {
        POINTERS_EACH (const struct node, graph_actor(graph, thread)->waits, node) {
            bool is_shared = kind_is_lock(node->kind) && node->peers_ns > 0;
            if (node->lock && (is_shared || kind_has_waker(node->kind)))
                add_edges(debt_of(debts, node), node, is_shared);
            if (node->lock && is_shared)
                abroad[node->object + 1] = debt_of(debts, node);
        }
    }
    ROWS_EACH (process, TABLE_BLAME, row) {
        if (row->stack == process->unknown_holder_stack && abroad[row->lock + 1]) {
            abroad[row->lock + 1]->wait_ns += row->blame.blame_ns;
            row->blame.blame_ns = 0;
        }
    }
}

static void destroy_debt(struct debt *debt) {
    g_ptr_array_unref(debt->edges);
    g_free(debt);
}

void locks_infer(struct graph *graph) {
    struct profile *profile = graph->view->profile;
    struct debt *debts = NULL;
    PROCESSES_EACH (profile, process)
        find_in_process(graph, process);
    merge_names(graph);
    /* A wait that has never ended has no object. */
    GRAPH_EACH (graph->nodes, node)
        node->is_named_lock = node->kind == KIND_FUTEX && node->object == NONE && node->longest_ns == 0 &&
                              node->time_ns > graph->span_ns / 10 && hint_of(graph->view, node) == HINT_LOCK;
    PROCESSES_EACH (profile, process)
        if (!process->has_inferred_locks)
            open_debts(graph, process, &debts);
    GRAPH_EACH (debts, debt)
        settle(debt);
    PROCESSES_EACH (profile, process)
        process->has_inferred_locks = true;
    MAP_DESTROY(debts, destroy_debt);
}
