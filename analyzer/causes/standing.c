#include "analyzer/causes/standing.h"

#include "analyzer/figures/slices.h"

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

/* Where a thread waits for work: the least depths of its loops, each 0 if it has none. */
struct home {
    size_t depth;
    size_t outer_depth; /* of those that read or poll */
    size_t any_depth;   /* of all its waits for work, however few */
    bool is_fed;        /* others give it work */
};

static size_t least_depth(size_t known, const struct node *node) {
    return known && known < node->depth ? known : node->depth;
}

/* One wait at a thread's start is no loop. A first thread also waits for others that only start or end. */
static struct home find_home(const struct actor *actor) {
    bool is_first = actor->thread == actor->thread->process->threads;
    struct home home = {0};
    POINTERS_EACH (const struct node, actor->waits, node) {
        if (!listens(node) || (node->kind == KIND_READ && !node->has_channel))
            continue;
        if (listens_outside(node->kind) ||
            (node->count > 1 && node->time_ns >= (double)actor->thread->lifetime_ns / 50))
            home.depth = least_depth(home.depth, node);
        home.any_depth = least_depth(home.any_depth, node);
        if (node->kind == KIND_READ || node->kind == KIND_POLL)
            home.outer_depth = least_depth(home.outer_depth, node);
        home.is_fed |=
            kind_has_waker(node->kind) ? node->woken_count && !is_first : node->kind != KIND_READ || node->count == 1;
    }
    return home;
}

static bool holds_over_its_loop(const struct actor *actor) {
    for (unsigned i = 0; i < MIN(actor->waits->len, MOST_WAITS); i++) {
        const struct node *node = actor->waits->pdata[i];
        if (node->kind == KIND_POLL && node->count >= PACED_WAITS && node->holding_ns >= node->time_ns / 2)
            return true;
    }
    return false;
}

/* A thread with no other loop, kept out by an event loop that hardly ever lets go, or by a fellow that waits for work.
 */
static bool is_parked(const struct node *node, const struct home *home) {
    if (!node->lock || !node->edges->len || (home->depth && home->depth < node->depth))
        return false;
    const struct edge *heaviest = NULL;
    ARRAY_EACH (const struct edge, node->edges, edge)
        if (edge->to->lock != node->lock && (!heaviest || edge->time_ns > heaviest->time_ns))
            heaviest = edge;
    if (!heaviest)
        return false;
    const struct node *holder = heaviest->to;
    if (holder->actor->team == node->actor->team)
        return listens(holder) && holder->kind != KIND_READ && holder->depth <= node->depth + 1;
    return node->depth == 1 && !home->depth && holds_over_its_loop(holder->actor) &&
           (holder->kind != KIND_POLL || holder->count >= 4 * node->count);
}

static bool is_mid_work(const struct node *node, const struct home *home) {
    if (node->lock)
        return !node->is_parked;
    if (node->awaits_ends || node->kind == KIND_JOIN || node->kind == KIND_CHILD || node->kind == KIND_SLEEP ||
        node->kind == KIND_SIGNAL || node->kind == KIND_ACCEPT)
        return false;
    if (!listens(node))
        return true;
    /* Who asked tells more than depth does, and a poll that nothing is known to end may be for any request. */
    if (node->has_channel ? node->peers != NULL : !kind_has_waker(node->kind) && !node->edges->len)
        return false;
    bool times_out = node->count > 1 && node->woken_ns < node->time_ns / 2 && !node->edges->len;
    size_t depth = node->has_channel ? home->outer_depth : times_out ? home->any_depth : home->depth;
    return depth && node->depth >= depth + DEEPER && node->depth > depth * 3 / 2;
}

static enum standing standing_of(const struct node *node, const struct home *home) {
    const struct thread *thread = node->actor->thread;
    bool is_most_of_life = node->time_ns >= (double)thread->lifetime_ns / 2;
    bool is_deep = node->depth > LOOP_DEPTH && !is_most_of_life;
    if (node->kind == KIND_SLEEP) {
        if (node->depth > 1 && home->is_fed && !node->actor->asks && node->depth >= home->depth)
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
        if (!edge->lock || waiter->is_parked || holder->lock == edge->lock)
            continue;
        if (holder->kind == KIND_RUNNING && edge->time_ns > holder->actor->kept_ns) {
            holder->actor->keeps = edge->lock;
            holder->actor->kept_ns = edge->time_ns;
        }
        if (holder->stack == NONE)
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
        struct home home = find_home(actor);
        POINTERS_EACH (struct node, actor->waits, node) {
            node->is_parked = is_parked(node, &home) && overridden(graph->view, node, STANDING_IDLE) == STANDING_IDLE;
            node->is_mid_work = is_mid_work(node, &home);
            node->standing = overridden(graph->view, node, standing_of(node, &home));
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
    const struct slice *slice = slice_last_before(thread, PROFILE_MAX_TIME_NS);
    if (node->woken_count >= PACED_WAITS || !kind_has_waker(node->kind) || node->is_mid_work ||
        thread == thread->process->threads)
        return false;
    if (node->count > 2 * node->woken_count + 1)
        return true; /* its other waits timed out */
    for (int i = 0; slice && i < MOST_WAITS &&
                    !(slice_is_wait(slice) && slice->stack == node->stack && slice->duration_ns >= node->longest_ns);
         i++)
        slice = slice_previous(slice);
    return !slice || (double)(thread->process->duration_ns - slice_end_ns(slice)) < graph->span_ns / 20;
}
