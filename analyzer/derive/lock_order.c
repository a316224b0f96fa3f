#include "analyzer/derive/lock_order.h"

#include "analyzer/base/map.h"

enum { MOST_STEPS = 50000000, MOST_CYCLES = 1000 };

struct arc {
    struct lock_order order;
    struct vertex *from, *to;
    const struct arc *before; /* on the way from the search's first arc */
    const struct arc *search; /* that first arc */
};

struct vertex {
    int64_t serial; /* the key */
    GPtrArray *arcs;
    unsigned entries; /* arcs that lead here and may be on a cycle */
    UT_hash_handle hh;
};

struct search {
    struct vertex *vertices;
    GHashTable *told; /* pairs of entries of the lock table */
    int64_t steps;
};

static struct vertex *find_vertex(struct search *search, int64_t serial) {
    struct vertex *vertex;
    HASH_FIND(hh, search->vertices, &serial, sizeof(serial), vertex);
    if (!vertex) {
        vertex = g_memdup2(&(struct vertex){serial, .arcs = g_ptr_array_new_with_free_func(g_free)}, sizeof(*vertex));
        HASH_ADD(hh, search->vertices, serial, sizeof(serial), vertex);
    }
    return vertex;
}

static void destroy_vertex(struct vertex *vertex) {
    g_ptr_array_unref(vertex->arcs);
    g_free(vertex);
}

static void add_arcs(struct search *search, const struct nest *nest, lock_order_filter *keeps, const void *data) {
    const struct nested *taken = &g_array_index(nest->locks, struct nested, nest->locks->len - 1);
    ARRAY_EACH (const struct nested, nest->locks, held) {
        if (held->serial == taken->serial || (keeps && !keeps(&(struct lock_order){nest, held, taken}, data)))
            continue;
        struct arc arc = {
            {nest, held, taken}, find_vertex(search, held->serial), .to = find_vertex(search, taken->serial)};
        g_ptr_array_add(arc.from->arcs, g_memdup2(&arc, sizeof(arc)));
        arc.to->entries++;
    }
}

/* Leaves entries only to the locks that are on a cycle or behind one, so an orderly program costs no search. */
static void trim(struct search *search) {
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    for (struct vertex *vertex = search->vertices; vertex; vertex = vertex->hh.next)
        if (!vertex->entries)
            g_ptr_array_add(sources, vertex);
    for (unsigned i = 0; i < sources->len; i++)
        POINTERS_EACH (struct arc, ((struct vertex *)sources->pdata[i])->arcs, arc)
            if (!--arc->to->entries)
                g_ptr_array_add(sources, arc->to);
}

/* Whether no two threads can be in these nests at once, since they hold a common lock. */
static bool exclude(struct search *search, const struct nest *a, const struct nest *b) {
    const struct nested *left = (const void *)a->locks->data, *right = (const void *)b->locks->data;
    search->steps += a->locks->len * b->locks->len;
    for (unsigned i = 0; i + 1 < a->locks->len; i++)
        for (unsigned j = 0; j + 1 < b->locks->len; j++)
            if (left[i].serial == right[j].serial && !(left[i].shared && right[j].shared))
                return true;
    return false;
}

static bool waits_for(const struct arc *waiter, const struct arc *holder) {
    return waiter->to == holder->from && !(waiter->order.taken->shared && holder->order.held->shared);
}

static bool may_follow(struct search *search, const struct arc *last, const struct arc *next) {
    search->steps++;
    if (next->search == last->search || !waits_for(last, next))
        return false;
    for (const struct arc *arc = last; arc; arc = arc->before)
        if (exclude(search, arc->order.nest, next->order.nest))
            return false;
    return true;
}

/* The last arc of the shortest cycle that begins with `first`, or NULL. */
static const struct arc *close_cycle(struct search *search, struct arc *first) {
    g_autoptr(GPtrArray) queue = g_ptr_array_new();
    first->before = NULL;
    first->search = first;
    g_ptr_array_add(queue, first);
    for (unsigned i = 0; i < queue->len && search->steps < MOST_STEPS; i++) {
        const struct arc *last = queue->pdata[i];
        POINTERS_EACH (struct arc, last->to->arcs, next) {
            if (!may_follow(search, last, next))
                continue;
            next->before = last;
            next->search = first;
            if (waits_for(next, first))
                return next;
            g_ptr_array_add(queue, next);
        }
    }
    return NULL;
}

static void *pair_of(const struct arc *arc) {
    return GSIZE_TO_POINTER((uint64_t)(uint32_t)arc->order.held->lock << 32 | (uint32_t)arc->order.taken->lock);
}

static GArray *take_cycle(struct search *search, const struct arc *last) {
    GArray *cycle = g_array_new(FALSE, FALSE, sizeof(struct lock_order));
    for (const struct arc *arc = last; arc; arc = arc->before) {
        g_array_prepend_vals(cycle, &arc->order, 1);
        g_hash_table_add(search->told, pair_of(arc));
    }
    return cycle;
}

GPtrArray *lock_order_find_cycles(const struct process *process, lock_order_filter *keeps, const void *data,
                                  bool *may_have_more) {
    GPtrArray *cycles = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) told = g_hash_table_new(NULL, NULL);
    struct search search = {.told = told};
    ARRAY_EACH (const struct nest, process->nests, nest)
        add_arcs(&search, nest, keeps, data);
    trim(&search);
    for (const struct vertex *vertex = search.vertices; vertex; vertex = vertex->hh.next) {
        POINTERS_EACH (struct arc, vertex->arcs, arc) {
            bool is_due = vertex->entries && cycles->len < MOST_CYCLES && !g_hash_table_contains(told, pair_of(arc));
            const struct arc *last = is_due ? close_cycle(&search, arc) : NULL;
            if (last)
                g_ptr_array_add(cycles, take_cycle(&search, last));
        }
    }
    *may_have_more = search.steps >= MOST_STEPS || cycles->len == MOST_CYCLES;
    MAP_DESTROY(search.vertices, destroy_vertex);
    return cycles;
}

GArray *lock_order_rows(const GPtrArray *cycles) {
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row));
    POINTERS_EACH (const GArray, cycles, cycle) {
        const struct lock_order *last = &g_array_index(cycle, struct lock_order, cycle->len - 1);
        struct row row = {last->nest->thread,          last->taken->stack, NONE, KIND_OTHER, NONE, NONE,
                          .cycle = (int32_t)rows->len, .waits.count = 1};
        g_array_append_val(rows, row);
    }
    return rows;
}
