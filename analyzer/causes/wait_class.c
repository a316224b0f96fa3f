#include "analyzer/causes/wait_class.h"

#include "analyzer/figures/slices.h"

enum {
    LOOP_DEPTH = 3,  /* a wait this near to the thread's start may be in its main loop */
    DEEPER = 3,      /* and one this much deeper than another is not */
    PACED_WAITS = 5, /* this many wakes show a flow of work */
    PACED_MEAN_NS = 250000000,
    MOST_WAITS = 256,
};

static bool awaits_outside(int kind) {
    return kind == KIND_POLL || kind == KIND_ACCEPT || kind == KIND_READ || kind == KIND_SIGNAL;
}

/* Whether it can be a wait for work. */
static bool can_await_work(const struct node *node) {
    return !node->lock && (kind_has_waker(node->kind) || (awaits_outside(node->kind) && !node->is_request));
}

/* Where a thread waits for work: the least depths of its loops, each 0 if it has none. */
struct event_loop {
    size_t depth;
    size_t outer_depth; /* of those that read or poll */
    size_t any_depth;   /* of all its waits for work, however few */
    bool is_fed;        /* others give it work */
};

static size_t least_depth(size_t known, const struct node *node) {
    return known && known < node->depth ? known : node->depth;
}

/* One wait at a thread's start is no loop. A first thread also waits for others that only start or end. */
static struct event_loop find_event_loop(const struct task *task) {
    bool is_first = task->thread == task->thread->process->threads;
    struct event_loop loop = {0};
    POINTERS_EACH (const struct node, task->waits, node) {
        if (!can_await_work(node) || (node->kind == KIND_READ && !node->has_channel))
            continue;
        if (awaits_outside(node->kind) || (node->count > 1 && node->time_ns >= (double)task->thread->lifetime_ns / 50))
            loop.depth = least_depth(loop.depth, node);
        loop.any_depth = least_depth(loop.any_depth, node);
        if (node->kind == KIND_READ || node->kind == KIND_POLL)
            loop.outer_depth = least_depth(loop.outer_depth, node);
        loop.is_fed |=
            kind_has_waker(node->kind) ? node->woken_count && !is_first : node->kind != KIND_READ || node->count == 1;
    }
    return loop;
}

static bool holds_over_its_loop(const struct task *task) {
    for (unsigned i = 0; i < MIN(task->waits->len, MOST_WAITS); i++) {
        const struct node *node = task->waits->pdata[i];
        if (node->kind == KIND_POLL && node->count >= PACED_WAITS && node->holding_ns >= node->time_ns / 2)
            return true;
    }
    return false;
}

/* A thread with no other loop, kept out by an event loop that hardly ever lets go, or by a fellow that waits for work.
 */
static bool is_parked(const struct node *node, const struct event_loop *loop) {
    if (!node->lock || !node->edges->len || (loop->depth && loop->depth < node->depth))
        return false;
    const struct edge *heaviest = NULL;
    ARRAY_EACH (const struct edge, node->edges, edge)
        if (edge->to->lock != node->lock && (!heaviest || edge->time_ns > heaviest->time_ns))
            heaviest = edge;
    if (!heaviest)
        return false;
    const struct node *holder = heaviest->to;
    if (holder->task->group == node->task->group)
        return can_await_work(holder) && holder->kind != KIND_READ && holder->depth <= node->depth + 1;
    return node->depth == 1 && !loop->depth && holds_over_its_loop(holder->task) &&
           (holder->kind != KIND_POLL || holder->count >= 4 * node->count);
}

static bool is_within_work(const struct node *node, const struct event_loop *loop) {
    if (node->lock)
        return !node->is_parked;
    if (node->awaits_ends || node->kind == KIND_JOIN || node->kind == KIND_CHILD || node->kind == KIND_SLEEP ||
        node->kind == KIND_SIGNAL || node->kind == KIND_ACCEPT)
        return false;
    if (!can_await_work(node))
        return true;
    /* Who asked tells more than depth does, and a poll that nothing is known to end may be for any request. */
    if (node->has_channel ? node->peers != NULL : !kind_has_waker(node->kind) && !node->edges->len)
        return false;
    bool times_out = node->count > 1 && node->woken_ns < node->time_ns / 2 && !node->edges->len;
    size_t depth = node->has_channel ? loop->outer_depth : times_out ? loop->any_depth : loop->depth;
    return depth && node->depth >= depth + DEEPER && node->depth > depth * 3 / 2;
}

static enum wait_class classify(const struct node *node, const struct event_loop *loop) {
    const struct thread *thread = node->task->thread;
    bool is_most_of_life = node->time_ns >= (double)thread->lifetime_ns / 2;
    bool is_deep = node->depth > LOOP_DEPTH && !is_most_of_life;
    if (node->kind == KIND_SLEEP) {
        if (node->depth > 1 && loop->is_fed && !node->task->is_client && node->depth >= loop->depth)
            return WAIT_CLASS_WORK;
        if (is_deep && thread == thread->process->threads)
            return WAIT_CLASS_WORK;
        return node->depth > 1 ? WAIT_CLASS_UNSURE : WAIT_CLASS_IDLE;
    }
    /* Deep timed waits that nobody ends are as often a timer's. */
    if (node->interrupts_work)
        return can_await_work(node) && node->kind != KIND_READ && !node->task->group->is_awaited ? WAIT_CLASS_UNSURE
                                                                                                 : WAIT_CLASS_WORK;
    if (node->kind == KIND_READ && !node->has_channel && !is_most_of_life)
        return WAIT_CLASS_WORK;
    return WAIT_CLASS_IDLE;
}

static enum wait_class overridden(struct view *view, const struct node *node, enum wait_class wait_class) {
    const struct view_options *options = &view->options;
    unsigned matches =
        options->idle || options->not_idle ? view_stack_matches(view, node_process(node), node->stack) : 0;
    if (matches & (MATCH_IDLE | MATCH_NOT_IDLE))
        return matches & MATCH_NOT_IDLE ? WAIT_CLASS_WORK : WAIT_CLASS_IDLE;
    return options->no_idle ? WAIT_CLASS_WORK : wait_class;
}

static void note_holds(const struct node *waiter) {
    ARRAY_EACH (const struct edge, waiter->edges, edge) {
        struct node *holder = edge->to;
        if (!edge->lock || waiter->is_parked || holder->lock == edge->lock)
            continue;
        if (holder->kind == KIND_RUNNING && edge->time_ns > holder->task->held_ns) {
            holder->task->held_lock = edge->lock;
            holder->task->held_ns = edge->time_ns;
        }
        if (holder->stack == NONE)
            continue;
        if (holder->held_lock != edge->lock && edge->time_ns <= holder->held_ns)
            continue;
        holder->held_ns = (holder->held_lock == edge->lock ? holder->held_ns : 0) + edge->time_ns;
        holder->held_lock = edge->lock;
    }
}

static void await_from(const struct graph *graph, const struct thread_group *group, GPtrArray *awaited) {
    g_autoptr(GHashTable) waited_ns = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    POINTERS_EACH (const struct task, group->tasks, task) {
        POINTERS_EACH (const struct node, task->waits, node) {
            ARRAY_EACH (const struct edge, node->edges, edge) {
                struct thread_group *other = edge->to->task->group;
                double *time_ns = g_hash_table_lookup(waited_ns, other);
                if (!time_ns)
                    g_hash_table_insert(waited_ns, other, time_ns = g_new0(double, 1));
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
    GRAPH_EACH (graph->tasks, task) {
        if (task->thread == task->thread->process->threads && !task->group->is_awaited) {
            task->group->is_awaited = true;
            g_ptr_array_add(awaited, task->group);
        }
    }
    for (unsigned i = 0; i < awaited->len; i++)
        await_from(graph, awaited->pdata[i], awaited);
}

void wait_class_assign(struct graph *graph) {
    find_awaited(graph);
    GRAPH_EACH (graph->tasks, task) {
        struct event_loop loop = find_event_loop(task);
        POINTERS_EACH (struct node, task->waits, node) {
            node->is_parked =
                is_parked(node, &loop) && overridden(graph->view, node, WAIT_CLASS_IDLE) == WAIT_CLASS_IDLE;
            node->interrupts_work = is_within_work(node, &loop);
            node->wait_class = overridden(graph->view, node, classify(node, &loop));
            node->interrupts_work =
                overridden(graph->view, node, node->interrupts_work ? WAIT_CLASS_WORK : WAIT_CLASS_IDLE) ==
                WAIT_CLASS_WORK;
            node->is_parked |= node->lock && !node->interrupts_work;
            note_holds(node);
        }
    }
}

static double end_ns(const struct thread *thread) {
    return (double)process_clock_ns(thread->process, quantity_add(thread->start_ns, thread->lifetime_ns));
}

bool wait_is_woken_often(const struct node *node) {
    return node->woken_count >= PACED_WAITS && node->woken_ns < (double)node->woken_count * PACED_MEAN_NS;
}

bool wait_is_of_producer(const struct graph *graph, const struct node *node, const struct task *other) {
    const struct thread *thread = node->task->thread;
    return wait_is_woken_often(node) && thread->ended && thread->count == 1 &&
           end_ns(thread) <
               end_ns(other->thread) - MAX(graph->span_ns / 500, node->woken_ns / (double)node->woken_count / 2);
}

bool wait_ends_at_shutdown(const struct graph *graph, const struct node *node) {
    const struct thread *thread = node->task->thread;
    const struct slice *slice = slice_last_before(thread, PROFILE_MAX_TIME_NS);
    if (node->woken_count >= PACED_WAITS || !kind_has_waker(node->kind) || node->interrupts_work ||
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
