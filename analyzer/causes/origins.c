/* The graph may have cycles, as in a lock convoy, so the shares are found by iteration. In each sweep, time that has
 * not yet reached an origin is taken to divide as the rest does. */
#include "analyzer/causes/origins.h"

#include "analyzer/causes/wait_class.h"

enum { SWEEPS = 16, MIXED = 4 * NODE_SHARES };

/* One node's time by origin, while it is added up. */
struct mix {
    struct origin_share shares[MIXED];
    unsigned count;
    double unattributed;
};

static struct origin *lookup_origin(const struct graph *graph, struct origin key) {
    struct origin *origin;
    HASH_FIND(hh, graph->origins, &key.name, MAP_KEY_BYTES(origin, name, wait_class), origin);
    return origin;
}

static const struct origin *find_origin(struct graph *graph, struct origin key) {
    struct origin *origin = lookup_origin(graph, key);
    if (!origin) {
        origin = g_memdup2(&key, sizeof(key));
        HASH_ADD(hh, graph->origins, name, MAP_KEY_BYTES(origin, name, wait_class), origin);
    }
    return origin;
}

static struct origin key_of_running(const struct task *task) {
    return (struct origin){task->group, ORIGIN_IS_RUNNING, .wait_class = WAIT_CLASS_WORK};
}

static struct origin key_of_wait(struct graph *graph, const struct node *node, enum wait_class wait_class) {
    const char *place = view_place(graph->view, view_site(graph->view, node_process(node), node->stack));
    return (struct origin){place, ORIGIN_IS_WAIT, node->kind, .wait_class = wait_class};
}

const struct origin *origins_run_queue(struct graph *graph) {
    return find_origin(graph, (struct origin){NULL, ORIGIN_IS_RUN_QUEUE, .wait_class = WAIT_CLASS_WORK});
}

/* Time that no code is to blame for, such as that from a wake until the waiter runs. */
static const struct origin *origin_unknown(struct graph *graph) {
    return find_origin(graph, (struct origin){NULL, ORIGIN_IS_WAIT, KIND_HAND_OFF, .wait_class = WAIT_CLASS_IDLE});
}

static const struct origin *origin_of_lock(struct graph *graph, const char *name) {
    return find_origin(graph, (struct origin){name, ORIGIN_IS_LOCK, .wait_class = WAIT_CLASS_WORK});
}

const struct origin *origins_own(struct graph *graph, const struct node *node, enum wait_class wait_class) {
    if (node->held_lock && (node->kind == KIND_RUNNING || wait_is_a_hold(node)))
        return origin_of_lock(graph, node->held_lock);
    if (node->lock && !node->is_parked)
        return origin_of_lock(graph, node->lock);
    if (node->kind == KIND_RUNNING)
        return find_origin(graph, key_of_running(node->task));
    if (node->kind == KIND_HAND_OFF)
        return origin_unknown(graph);
    return find_origin(graph, key_of_wait(graph, node, wait_class));
}

static void add(struct mix *mix, const struct origin *origin, double part) {
    struct origin_share *least = mix->shares;
    if (part <= 0)
        return;
    for (struct origin_share *share = mix->shares; share < mix->shares + mix->count; share++) {
        if (share->origin == origin) {
            share->part += part;
            return;
        }
        least = share->part < least->part ? share : least;
    }
    if (mix->count < MIXED) {
        mix->shares[mix->count++] = (struct origin_share){origin, part};
        return;
    }
    mix->unattributed += MIN(least->part, part);
    if (least->part < part)
        *least = (struct origin_share){origin, part};
}

/* An origin's class also depends on the waiter. If the wait interrupts work, whatever the other thread does delays that
 * work, even if it is idle. And a sleep that might be a timer's is work if a producer waits for it. */
static const struct origin *seen_from(struct graph *graph, const struct node *node, const struct edge *edge,
                                      const struct origin *origin) {
    const struct node *to = edge->to;
    bool ends_there = !to->edges->len || origin->wait_class == WAIT_CLASS_IDLE;
    if (edge->lock && !node->is_parked && ends_there && origin->type != ORIGIN_IS_RUN_QUEUE)
        return to->held_lock ? origin_of_lock(graph, to->held_lock) : origin_of_lock(graph, edge->lock);
    if (origin->wait_class == WAIT_CLASS_WORK || origin->kind == KIND_HAND_OFF)
        return origin;
    bool is_held_up = node->interrupts_work || (!node->awaits_exits && wait_is_of_producer(graph, node, to->task));
    if (origin->wait_class == WAIT_CLASS_IDLE)
        return is_held_up && to->kind != KIND_HAND_OFF && (node->interrupts_work || to->kind == KIND_SLEEP)
                   ? origins_own(graph, to, WAIT_CLASS_WORK)
                   : origin;
    if (is_held_up)
        return find_origin(graph,
                           (struct origin){origin->name, origin->type, origin->kind, .wait_class = WAIT_CLASS_WORK});
    return origin;
}

static void add_edge(struct graph *graph, struct mix *mix, const struct node *node, const struct edge *edge) {
    for (const struct origin_share *share = edge->to->shares; share < edge->to->shares + NODE_SHARES && share->origin;
         share++)
        add(mix, seen_from(graph, node, edge, share->origin), edge->time_ns * share->part);
    mix->unattributed += edge->time_ns * edge->to->unattributed_part;
}

static int compare_parts(const void *left, const void *right) {
    double a = ((const struct origin_share *)left)->part, b = ((const struct origin_share *)right)->part;
    return (a < b) - (a > b);
}

/* A thread outside wrapped calls runs, waits for a CPU, or sleeps where nothing is known. */
static void mix_running(struct graph *graph, struct mix *mix, const struct node *node) {
    const struct task *task = node->task;
    double all_ns = task->running->time_ns, cpu_ns = task->thread->cpu_ns < 0 ? all_ns : (double)task->thread->cpu_ns;
    double queued_ns = CLAMP(all_ns - cpu_ns, 0, (double)MAX(task->thread->runqueue_ns, 0));
    double held_ns = task->held_lock && !node->held_lock ? task->held_ns * cpu_ns / MAX(all_ns, cpu_ns) : 0;
    add(mix, origins_run_queue(graph), queued_ns);
    add(mix, origin_unknown(graph), all_ns - cpu_ns - queued_ns);
    if (held_ns > 0)
        add(mix, origin_of_lock(graph, task->held_lock), MIN(held_ns, cpu_ns));
    add(mix, origins_own(graph, node, WAIT_CLASS_WORK), MAX(cpu_ns - held_ns, 1));
}

static void trace(struct graph *graph, struct node *node) {
    struct mix mix = {.count = 0};
    ARRAY_EACH (const struct edge, node->edges, edge)
        add_edge(graph, &mix, node, edge);
    if (node->kind == KIND_RUNNING)
        mix_running(graph, &mix, node);
    else
        add(&mix, origins_own(graph, node, node->wait_class),
            node->edges->len ? node->time_ns - node_caused_ns(node) : 1);
    /* A lock is an origin whoever held it. */
    if (node->lock && !node->is_parked)
        add(&mix, origin_of_lock(graph, node->lock), node->unlinked_ns);
    else
        mix.unattributed += node->unlinked_ns;
    qsort(mix.shares, mix.count, sizeof(*mix.shares), compare_parts);
    double total = mix.unattributed;
    for (unsigned i = 0; i < mix.count; i++) {
        total += mix.shares[i].part;
        mix.unattributed += i < NODE_SHARES ? 0 : mix.shares[i].part;
    }
    node->unattributed_part = total > 0 ? mix.unattributed / total : 0;
    for (unsigned i = 0; i < NODE_SHARES; i++)
        node->shares[i] = i < mix.count ? (struct origin_share){mix.shares[i].origin, mix.shares[i].part / total}
                                        : (struct origin_share){0};
}

static void add_to_total(struct graph *graph, struct origin key, double time_ns) {
    struct origin *origin = lookup_origin(graph, key);
    if (origin)
        origin->total_ns += time_ns;
}

static void sum_totals(struct graph *graph) {
    GRAPH_EACH (graph->tasks, task) {
        add_to_total(graph, key_of_running(task), task->running->time_ns);
        POINTERS_EACH (const struct node, task->waits, node)
            for (enum wait_class wait_class = WAIT_CLASS_IDLE; wait_class <= WAIT_CLASS_WORK; wait_class++)
                add_to_total(graph, key_of_wait(graph, node, wait_class), node->time_ns);
    }
}

void origins_trace(struct graph *graph) {
    GRAPH_EACH (graph->nodes, node)
        if (!node->edges->len)
            trace(graph, node);
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        GRAPH_EACH (graph->nodes, node)
            if (node->edges->len)
                trace(graph, node);
    sum_totals(graph);
}

double origins_part(const struct node *node, const struct origin *origin) {
    for (int i = 0; i < NODE_SHARES; i++)
        if (node->shares[i].origin == origin)
            return node->shares[i].part;
    return 0;
}

double origins_work_part(const struct node *node) {
    double work = 0, all = 0;
    for (int i = 0; i < NODE_SHARES && node->shares[i].origin; i++) {
        work += node->shares[i].origin->wait_class == WAIT_CLASS_WORK ? node->shares[i].part : 0;
        all += node->shares[i].part;
    }
    return all > 0 ? work / all : 0;
}

double origins_part_along(struct graph *graph, const struct node *node, const struct edge *edge,
                          const struct origin *origin) {
    struct mix mix = {.count = 0};
    add_edge(graph, &mix, node, edge);
    for (unsigned i = 0; i < mix.count; i++)
        if (mix.shares[i].origin == origin)
            return mix.shares[i].part / edge->time_ns;
    return 0;
}
