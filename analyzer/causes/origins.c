/* Waits can lead round in a ring, as in a convoy. So the portions are found by repeated sweeps, and in each what has
 * not yet come to an end is taken to end as the rest does. */
#include "analyzer/causes/origins.h"

#include "analyzer/causes/standing.h"

enum { SWEEPS = 16, MIXED = 4 * NODE_PORTIONS };

struct mix {
    struct portion portions[MIXED];
    unsigned count;
};

static const struct origin *find_origin(struct graph *graph, struct origin key) {
    struct origin *origin;
    HASH_FIND(hh, graph->origins, &key.name, MAP_KEY_BYTES(origin, name, standing), origin);
    if (!origin) {
        origin = g_memdup2(&key, sizeof(key));
        HASH_ADD(hh, graph->origins, name, MAP_KEY_BYTES(origin, name, standing), origin);
    }
    return origin;
}

const struct origin *origins_run_queue(struct graph *graph) {
    return find_origin(graph, (struct origin){NULL, ORIGIN_IS_RUN_QUEUE, .standing = STANDING_WORK});
}

/* Time that no code is to blame for, such as that from a wake until the waiter runs. */
static const struct origin *origin_unknown(struct graph *graph) {
    return find_origin(graph, (struct origin){NULL, ORIGIN_IS_WAIT, KIND_HAND_OFF, .standing = STANDING_IDLE});
}

static const struct origin *origin_of_lock(struct graph *graph, const char *name) {
    return find_origin(graph, (struct origin){name, ORIGIN_IS_LOCK, .standing = STANDING_WORK});
}

const struct origin *origins_own(struct graph *graph, const struct node *node, enum standing standing) {
    /* A stack is the lock's only if holding it is most of what happens there. */
    if (node->keeps && (node->kind == KIND_RUNNING || node->kept_ns >= node->time_ns / 4))
        return origin_of_lock(graph, node->keeps);
    if (node->lock && !node->is_parked)
        return origin_of_lock(graph, node->lock);
    if (node->kind == KIND_RUNNING)
        return find_origin(graph, (struct origin){node->actor->team, ORIGIN_IS_RUNNING, .standing = STANDING_WORK});
    if (node->kind == KIND_HAND_OFF)
        return origin_unknown(graph);
    const char *place = view_place(graph->view, view_site(graph->view, node_process(node), node->stack));
    return find_origin(graph, (struct origin){place, ORIGIN_IS_WAIT, node->kind, .standing = standing});
}

static void add(struct mix *mix, const struct origin *origin, double part) {
    struct portion *least = mix->portions;
    if (part <= 0)
        return;
    for (struct portion *portion = mix->portions; portion < mix->portions + mix->count; portion++) {
        if (portion->origin == origin) {
            portion->part += part;
            return;
        }
        least = portion->part < least->part ? portion : least;
    }
    if (mix->count < MIXED)
        mix->portions[mix->count++] = (struct portion){origin, part};
    else if (least->part < part)
        *least = (struct portion){origin, part};
}

/* Who waits decides too. One that is in the midst of work is held up by whatever the other does, even if that is to be
 * idle; and a sleep that might be a timer's is work if a supplier waits for it. */
static const struct origin *seen_from(struct graph *graph, const struct node *node, const struct edge *edge,
                                      const struct origin *origin) {
    const struct node *to = edge->to;
    bool ends_there = !to->edges->len || origin->standing == STANDING_IDLE;
    if (edge->lock && !node->is_parked && ends_there && origin->type != ORIGIN_IS_RUN_QUEUE)
        return to->keeps ? origin_of_lock(graph, to->keeps) : origin_of_lock(graph, edge->lock);
    if (origin->standing == STANDING_WORK || origin->kind == KIND_HAND_OFF)
        return origin;
    bool is_held_up = node->is_mid_work || (!node->awaits_ends && standing_is_supplier(graph, node, to->actor));
    if (origin->standing == STANDING_IDLE)
        return is_held_up && to->kind != KIND_HAND_OFF && (node->is_mid_work || to->kind == KIND_SLEEP)
                   ? origins_own(graph, to, STANDING_WORK)
                   : origin;
    if (is_held_up)
        return find_origin(graph, (struct origin){origin->name, origin->type, origin->kind, .standing = STANDING_WORK});
    return origin;
}

static void add_edge(struct graph *graph, struct mix *mix, const struct node *node, const struct edge *edge) {
    for (const struct portion *portion = edge->to->portions;
         portion < edge->to->portions + NODE_PORTIONS && portion->origin; portion++)
        add(mix, seen_from(graph, node, edge, portion->origin), edge->time_ns * portion->part);
}

static int compare_parts(const void *left, const void *right) {
    double a = ((const struct portion *)left)->part, b = ((const struct portion *)right)->part;
    return (a < b) - (a > b);
}

/* A thread outside wrapped calls runs, waits for a CPU, or sleeps where nothing is known. */
static void mix_running(struct graph *graph, struct mix *mix, const struct node *node) {
    const struct actor *actor = node->actor;
    double all_ns = actor->running->time_ns,
           cpu_ns = actor->thread->cpu_ns < 0 ? all_ns : (double)actor->thread->cpu_ns;
    double queued_ns = CLAMP(all_ns - cpu_ns, 0, (double)MAX(actor->thread->runqueue_ns, 0));
    double kept_ns = actor->keeps && !node->keeps ? actor->kept_ns * cpu_ns / MAX(all_ns, cpu_ns) : 0;
    add(mix, origins_run_queue(graph), queued_ns);
    add(mix, origin_unknown(graph), all_ns - cpu_ns - queued_ns);
    if (kept_ns > 0)
        add(mix, origin_of_lock(graph, actor->keeps), MIN(kept_ns, cpu_ns));
    add(mix, origins_own(graph, node, STANDING_WORK), MAX(cpu_ns - kept_ns, 1));
}

static void trace(struct graph *graph, struct node *node) {
    struct mix mix = {.count = 0};
    double total = 0;
    ARRAY_EACH (const struct edge, node->edges, edge)
        add_edge(graph, &mix, node, edge);
    if (node->kind == KIND_RUNNING)
        mix_running(graph, &mix, node);
    else
        add(&mix, origins_own(graph, node, node->standing),
            node->edges->len ? node->time_ns - node_linked_ns(node) : 1);
    qsort(mix.portions, mix.count, sizeof(*mix.portions), compare_parts);
    for (unsigned i = 0; i < MIN(mix.count, NODE_PORTIONS); i++)
        total += mix.portions[i].part;
    for (unsigned i = 0; i < NODE_PORTIONS; i++)
        node->portions[i] = i < mix.count ? (struct portion){mix.portions[i].origin, mix.portions[i].part / total}
                                          : (struct portion){0};
}

void origins_trace(struct graph *graph) {
    GRAPH_EACH (graph->nodes, node)
        if (!node->edges->len)
            trace(graph, node);
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        GRAPH_EACH (graph->nodes, node)
            if (node->edges->len)
                trace(graph, node);
}

double origins_part(const struct node *node, const struct origin *origin) {
    for (int i = 0; i < NODE_PORTIONS; i++)
        if (node->portions[i].origin == origin)
            return node->portions[i].part;
    return 0;
}

double origins_part_along(struct graph *graph, const struct node *node, const struct edge *edge,
                          const struct origin *origin) {
    struct mix mix = {.count = 0};
    add_edge(graph, &mix, node, edge);
    for (unsigned i = 0; i < mix.count; i++)
        if (mix.portions[i].origin == origin)
            return mix.portions[i].part / edge->time_ns;
    return 0;
}
