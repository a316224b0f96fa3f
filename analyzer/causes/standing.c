#include "analyzer/causes/standing.h"

#include "analyzer/model/slices.h"

enum {
    LOOP_DEPTH = 3,  /* a wait this near to the thread's start may be in its main loop */
    DEEPER = 3,      /* and one this much deeper than another is not */
    PACED_WAITS = 5, /* this many wakes show a flow of work */
    PACED_MEAN_NS = 250000000,
    MOST_WAITS = 256,
};

static bool listens_outside(int kind) {
    return kind == KIND_POLL || kind == KIND_ACCEPT || kind == KIND_READ || kind == KIND_SIGNAL;
}

/* Whether it can be a wait for work. */
static bool listens(const struct node *node) {
    return !node->lock && (kind_has_waker(node->kind) || (listens_outside(node->kind) && !node->is_request));
}

/* The depth of the thread's main loop, where it waits for work; 0 if it has none. One wait at its start is no loop. */
static size_t home_depth(const struct actor *actor) {
    size_t depth = 0;
    POINTERS_EACH (const struct node, actor->waits, node) {
        bool is_loop = node->kind == KIND_READ ? node->has_channel : listens_outside(node->kind) || node->count > 1;
        if (listens(node) && is_loop && (!depth || node->depth < depth))
            depth = node->depth;
    }
    return depth;
}

static bool has_listened(const struct actor *actor) {
    for (unsigned i = 0; i < MIN(actor->waits->len, MOST_WAITS); i++)
        if (listens(actor->waits->pdata[i]))
            return true;
    return false;
}

static bool holds_over_its_loop(const struct actor *actor) {
    for (unsigned i = 0; i < MIN(actor->waits->len, MOST_WAITS); i++) {
        const struct node *node = actor->waits->pdata[i];
        if (node->kind == KIND_POLL && node->count >= PACED_WAITS && node->holding_ns >= node->time_ns / 2)
            return true;
    }
    return false;
}

/* A thread that has nothing else to wait for, kept out by an event loop that hardly ever lets go. */
static bool is_parked(const struct node *node) {
    if (!node->lock || node->depth > 1 || !node->edges->len || has_listened(node->actor))
        return false;
    const struct edge *heaviest = &g_array_index(node->edges, struct edge, 0);
    ARRAY_EACH (const struct edge, node->edges, edge)
        heaviest = edge->time_ns > heaviest->time_ns ? edge : heaviest;
    return holds_over_its_loop(heaviest->to->actor) &&
           (heaviest->to->kind != KIND_POLL || heaviest->to->count >= 4 * node->count);
}

static bool is_mid_work(const struct node *node, size_t home) {
    if (node->lock)
        return !node->is_parked;
    if (node->awaits_ends || node->kind == KIND_JOIN || node->kind == KIND_CHILD || node->kind == KIND_SLEEP ||
        node->kind == KIND_SIGNAL || node->kind == KIND_ACCEPT)
        return false;
    return !listens(node) || (home && node->depth >= home + DEEPER && node->depth > home * 3 / 2);
}

static enum standing standing_of(const struct node *node, size_t home) {
    const struct thread *thread = node->actor->thread;
    bool is_most_of_life = node->time_ns >= (double)thread->lifetime_ns / 2;
    bool is_deep = node->depth > LOOP_DEPTH && !is_most_of_life;
    if (node->kind == KIND_SLEEP) {
        if (node->depth > 1 && has_listened(node->actor) && !node->actor->asks && (!home || node->depth >= home))
            return STANDING_WORK;
        if (is_deep && thread == thread->process->threads)
            return STANDING_WORK;
        return node->depth > 1 ? STANDING_UNSURE : STANDING_IDLE;
    }
    /* Deep timed waits that nobody ends are as often a timer's. */
    if (node->is_mid_work)
        return listens(node) && node->kind != KIND_READ && !node->actor->team->is_awaited ? STANDING_UNSURE
                                                                                          : STANDING_WORK;
    if (node->kind == KIND_READ && !node->has_channel && !is_most_of_life)
        return STANDING_WORK;
    return STANDING_IDLE;
}

static enum standing overridden(struct view *view, const struct node *node, enum standing standing) {
    const struct view_options *options = &view->options;
    unsigned matches =
        options->idle || options->not_idle ? view_stack_matches(view, node_process(node), node->stack) : 0;
    if (matches & (MATCH_IDLE | MATCH_NOT_IDLE))
        return matches & MATCH_NOT_IDLE ? STANDING_WORK : STANDING_IDLE;
    return options->no_idle ? STANDING_WORK : standing;
}

static void note_holds(const struct node *waiter) {
    ARRAY_EACH (const struct edge, waiter->edges, edge) {
        struct node *holder = edge->to;
        if (!edge->lock || waiter->is_parked || holder->lock == edge->lock || holder->stack == NONE)
            continue;
        if (holder->keeps != edge->lock && edge->time_ns <= holder->kept_ns)
            continue;
        holder->kept_ns = (holder->keeps == edge->lock ? holder->kept_ns : 0) + edge->time_ns;
        holder->keeps = edge->lock;
    }
}

static void await_from(const struct graph *graph, const struct team *team, GPtrArray *awaited) {
    g_autoptr(GHashTable) shares = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    POINTERS_EACH (const struct actor, team->actors, actor) {
        POINTERS_EACH (const struct node, actor->waits, node) {
            ARRAY_EACH (const struct edge, node->edges, edge) {
                struct team *other = edge->to->actor->team;
                double *time_ns = g_hash_table_lookup(shares, other);
                if (!time_ns)
                    g_hash_table_insert(shares, other, time_ns = g_new0(double, 1));
                if ((*time_ns += edge->time_ns) >= graph->span_ns / 20 && !other->is_awaited) {
                    other->is_awaited = true;
                    g_ptr_array_add(awaited, other);
                }
            }
        }
    }
}

static void find_awaited(struct graph *graph) {
    g_autoptr(GPtrArray) awaited = g_ptr_array_new();
    GRAPH_EACH (graph->actors, actor) {
        if (actor->thread == actor->thread->process->threads && !actor->team->is_awaited) {
            actor->team->is_awaited = true;
            g_ptr_array_add(awaited, actor->team);
        }
    }
    for (unsigned i = 0; i < awaited->len; i++)
        await_from(graph, awaited->pdata[i], awaited);
}

void standing_decide(struct graph *graph) {
    find_awaited(graph);
    GRAPH_EACH (graph->actors, actor) {
        size_t home = home_depth(actor);
        POINTERS_EACH (struct node, actor->waits, node) {
            node->is_parked = is_parked(node) && overridden(graph->view, node, STANDING_IDLE) == STANDING_IDLE;
            node->is_mid_work = is_mid_work(node, home);
            node->standing = overridden(graph->view, node, standing_of(node, home));
            node->is_mid_work =
                overridden(graph->view, node, node->is_mid_work ? STANDING_WORK : STANDING_IDLE) == STANDING_WORK;
            node->is_parked |= node->lock && !node->is_mid_work;
            note_holds(node);
        }
    }
}

static double end_ns(const struct thread *thread) {
    return (double)process_clock_ns(thread->process, quantity_add(thread->start_ns, thread->lifetime_ns));
}

bool standing_is_paced(const struct node *node) {
    return node->woken_count >= PACED_WAITS && node->woken_ns < (double)node->woken_count * PACED_MEAN_NS;
}

bool standing_is_supplier(const struct graph *graph, const struct node *node, const struct actor *other) {
    const struct thread *thread = node->actor->thread;
    return standing_is_paced(node) && thread->ended && thread->count == 1 &&
           end_ns(thread) <
               end_ns(other->thread) - MAX(graph->span_ns / 500, node->woken_ns / (double)node->woken_count / 2);
}

bool standing_is_dismissed(const struct graph *graph, const struct node *node) {
    const struct thread *thread = node->actor->thread;
    const struct slice *slice = slices_last_before(thread, PROFILE_MAX_TIME_NS);
    if (node->woken_count >= PACED_WAITS || !kind_has_waker(node->kind) || node->is_mid_work ||
        thread == thread->process->threads)
        return false;
    for (int i = 0; slice && i < MOST_WAITS &&
                    !(slice_is_wait(slice) && slice->stack == node->stack && slice->duration_ns >= node->longest_ns);
         i++)
        slice = slices_previous(slice);
    return !slice || (double)(thread->process->duration_ns - slice_end_ns(slice)) < graph->span_ns / 20;
}
