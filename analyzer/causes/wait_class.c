#include "analyzer/causes/wait_class.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/profile/slice.h"

enum { MOST_WAITS = 256 };

/* Whether it waits for input, which may come from outside the run. */
static bool awaits_input(int kind) {
    return kind == KIND_POLL || kind == KIND_ACCEPT || kind == KIND_READ || kind == KIND_SIGNAL;
}

static bool can_await_work(const struct node *node) {
    return !node->lock && (kind_has_waker(node->kind) || (awaits_input(node->kind) && !node->is_request));
}

/* Where a thread waits for work. Each depth is that of its shallowest such wait, or 0 if it has none. */
struct event_loop {
    size_t depth;
    size_t io_depth;  /* of those that read or poll */
    size_t any_depth; /* of all its waits for work, however few */
    bool is_fed;      /* others give it work */
};

static size_t least_depth(size_t known, const struct node *node) {
    return known && known < node->depth ? known : node->depth;
}

/* A single wait is no loop. Nor is a main thread given work by the threads that wake it as they start or end. */
static struct event_loop find_event_loop(const struct task *task) {
    bool is_main = task_is_main(task);
    struct event_loop loop = {0};
    POINTERS_EACH (const struct node, task->waits, node) {
        if (!can_await_work(node) || (node->kind == KIND_READ && !node->has_channel))
            continue;
        if (awaits_input(node->kind) ||
            (node->count > 1 &&
             node->time_ns >= PERCENT_OF((double)task->thread->lifetime_ns, LOOP_LEAST_PERCENT_OF_LIFE)))
            loop.depth = least_depth(loop.depth, node);
        loop.any_depth = least_depth(loop.any_depth, node);
        if (node->kind == KIND_READ || node->kind == KIND_POLL)
            loop.io_depth = least_depth(loop.io_depth, node);
        loop.is_fed |=
            kind_has_waker(node->kind) ? node->woken_count && !is_main : node->kind != KIND_READ || node->count == 1;
    }
    return loop;
}

static bool polls_with_lock_held(const struct task *task) {
    for (unsigned i = 0; i < MIN(task->waits->len, MOST_WAITS); i++) {
        const struct node *node = task->waits->pdata[i];
        if (node->kind == KIND_POLL && node->count >= OFTEN_LEAST_WAITS &&
            node->holding_ns >= PERCENT_OF(node->time_ns, PARKED_LOOP_HOLDING_PERCENT))
            return true;
    }
    return false;
}

/* Whether a lock wait is idle time, since the holder is itself waiting for work. The holder is then a worker of the
 * same pool, or an event loop that keeps the lock while it polls. */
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
        return can_await_work(holder) && holder->kind != KIND_READ &&
               holder->depth <= node->depth + PARKED_FELLOW_DEEPER_FRAMES;
    return node->depth == 1 && !loop->depth && polls_with_lock_held(holder->task) &&
           (holder->kind != KIND_POLL || holder->count >= PARKED_LOOP_POLLS_TIMES * node->count);
}

static bool is_within_work(const struct node *node, const struct event_loop *loop) {
    if (node->lock)
        return !node->is_parked;
    if (node->awaits_exits || node->kind == KIND_JOIN || node->kind == KIND_CHILD || node->kind == KIND_SLEEP ||
        node->kind == KIND_SIGNAL || node->kind == KIND_ACCEPT)
        return false;
    if (!can_await_work(node))
        return true;
    /* On a channel with a known peer, only a client waits within its work. A poll with no known peer awaits requests.
     */
    if (node->has_channel ? node->peers != NULL : !kind_has_waker(node->kind) && !node->edges->len)
        return false;
    bool times_out = node->count > 1 && wait_is_mostly_unwoken(node) && !node->edges->len;
    size_t depth = node->has_channel ? loop->io_depth : times_out ? loop->any_depth : loop->depth;
    return depth && node->depth >= depth + BELOW_LOOP_LEAST_FRAMES &&
           node->depth * 100 > depth * BELOW_LOOP_DEPTH_PERCENT;
}

static enum wait_class classify(const struct node *node, const struct event_loop *loop) {
    const struct thread *thread = node->task->thread;
    bool is_most_of_life = node->time_ns >= PERCENT_OF((double)thread->lifetime_ns, MOST_OF_LIFE_PERCENT);
    bool is_deep = node->depth > LOOP_MOST_DEPTH_FRAMES && !is_most_of_life;
    if (node->kind == KIND_SLEEP) {
        if (node->depth > 1 && loop->is_fed && !node->task->is_client && node->depth >= loop->depth)
            return WAIT_CLASS_WORK;
        if (is_deep && task_is_main(node->task))
            return WAIT_CLASS_WORK;
        return node->depth > 1 ? WAIT_CLASS_UNSURE : WAIT_CLASS_IDLE;
    }
    /* In a thread that nobody waits for, a deep timed wait is as likely to be a timer's. */
    if (node->interrupts_work)
        return can_await_work(node) && node->kind != KIND_READ && !node->task->group->is_awaited ? WAIT_CLASS_UNSURE
                                                                                                 : WAIT_CLASS_WORK;
    if (node->kind == KIND_READ && !node->has_channel && !is_most_of_life)
        return WAIT_CLASS_WORK;
    return WAIT_CLASS_IDLE;
}

enum wait_class wait_class_by_options(struct view *view, const struct process *process, int32_t stack) {
    const struct view_options *options = &view->options;
    unsigned matches = options->idle || options->not_idle ? view_stack_matches(view, process, stack) : 0;
    if (matches & (MATCH_IDLE | MATCH_NOT_IDLE))
        return matches & MATCH_NOT_IDLE ? WAIT_CLASS_WORK : WAIT_CLASS_IDLE;
    return options->no_idle ? WAIT_CLASS_WORK : WAIT_CLASS_UNSURE;
}

/* Tells each holder which lock it kept from this waiter. */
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

static void mark_awaited_by(const struct graph *graph, const struct thread_group *group, GPtrArray *awaited) {
    g_autoptr(GHashTable) waited_ns = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    POINTERS_EACH (const struct task, group->tasks, task) {
        POINTERS_EACH (const struct node, task->waits, node) {
            ARRAY_EACH (const struct edge, node->edges, edge) {
                struct thread_group *other = edge->to->task->group;
                double *time_ns = g_hash_table_lookup(waited_ns, other);
                if (!time_ns)
                    g_hash_table_insert(waited_ns, other, time_ns = g_new0(double, 1));
                if ((*time_ns += edge->time_ns) >= PERCENT_OF(graph->span_ns, AWAITED_LEAST_PERCENT_OF_RUN) &&
                    !other->is_awaited) {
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
        if (task_is_main(task) && !task->group->is_awaited) {
            task->group->is_awaited = true;
            g_ptr_array_add(awaited, task->group);
        }
    }
    for (unsigned i = 0; i < awaited->len; i++)
        mark_awaited_by(graph, awaited->pdata[i], awaited);
}

void wait_class_assign(struct graph *graph) {
    find_awaited(graph);
    GRAPH_EACH (graph->tasks, task) {
        struct event_loop loop = find_event_loop(task);
        POINTERS_EACH (struct node, task->waits, node) {
            enum wait_class chosen = wait_class_by_options(graph->view, node_process(node), node->stack);
            node->is_parked = chosen != WAIT_CLASS_WORK && is_parked(node, &loop);
            node->interrupts_work =
                chosen == WAIT_CLASS_UNSURE ? is_within_work(node, &loop) : chosen == WAIT_CLASS_WORK;
            node->wait_class = chosen == WAIT_CLASS_UNSURE ? classify(node, &loop) : chosen;
            node->is_parked |= node->lock && !node->interrupts_work;
            note_holds(node);
        }
    }
}

static double end_ns(const struct thread *thread) {
    return (double)process_clock_ns(thread->process, quantity_add(thread->start_ns, thread->lifetime_ns));
}

bool wait_is_woken_often(const struct node *node) {
    return node->woken_count >= OFTEN_LEAST_WAITS && node->woken_ns < (double)node->woken_count * OFTEN_LONGEST_MEAN_NS;
}

bool wait_is_mostly_unwoken(const struct node *node) {
    return node->woken_ns < PERCENT_OF(node->time_ns, TIMED_OUT_WOKEN_PERCENT);
}

bool wait_is_a_hold(const struct node *node) {
    return node->held_ns >= PERCENT_OF(node->time_ns, HOLDING_LEAST_PERCENT);
}

bool wait_is_of_producer(const struct graph *graph, const struct node *node, const struct task *consumer) {
    const struct thread *thread = node->task->thread;
    if (!wait_is_woken_often(node) || !thread->ended || thread->count != 1)
        return false;
    double lead_ns = MAX(ppm_of(graph->span_ns, PRODUCER_LEAD_PPM_OF_RUN),
                         PERCENT_OF(node->woken_ns / (double)node->woken_count, PRODUCER_LEAD_PERCENT_OF_WAIT));
    return end_ns(thread) < end_ns(consumer->thread) - lead_ns;
}

bool wait_ends_at_shutdown(const struct graph *graph, const struct node *node) {
    const struct thread *thread = node->task->thread;
    const struct slice *slice = slice_last_before(thread, PROFILE_MAX_TIME_NS);
    if (node->woken_count >= OFTEN_LEAST_WAITS || !kind_has_waker(node->kind) || node->interrupts_work ||
        task_is_main(node->task))
        return false;
    if (node->count > SHUTDOWN_WAITS_PER_WAKE_TIMES * node->woken_count + 1)
        return true; /* its other waits timed out */
    for (int i = 0; slice && i < MOST_WAITS &&
                    !(slice_is_wait(slice) && slice->stack == node->stack && slice->duration_ns >= node->longest_ns);
         i++)
        slice = slice_previous(slice);
    return !slice || (double)(thread->process->duration_ns - slice_end_ns(slice)) <
                         PERCENT_OF(graph->span_ns, SHUTDOWN_LAST_PERCENT_OF_RUN);
}
