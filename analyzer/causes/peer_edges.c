#include "analyzer/causes/peer_edges.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/profile/slice.h"

#include <stdlib.h>

enum {
    MOST_SLICES = 32, /* of one node */
    MOST_WAITS = 64,  /* of one peer */
    MOST_SEARCHED = 256,

};

struct linker {
    struct graph *graph;
    GHashTable *sliced_ns; /* by node: its time that slices cover */
    struct node *node;
};

static int64_t clock_start_ns(const struct slice *slice) {
    return process_clock_ns(slice->thread->process, slice->start_ns);
}

static struct node *node_of_slice(const struct graph *graph, const struct slice *slice) {
    if (slice->scope || slice->kind == KIND_OTHER)
        return NULL;
    return graph_find(graph, slice->thread, slice->kind == KIND_RUNNING ? NONE : slice->stack);
}

static double unsliced_ns(const struct linker *linker, const struct node *node) {
    return MAX(node->time_ns - (double)GPOINTER_TO_SIZE(g_hash_table_lookup(linker->sliced_ns, node)), 0);
}

static bool is_peer(const struct node *node, const struct task *task) {
    for (unsigned i = 0; node->peers && i < node->peers->len; i++)
        if (g_array_index(node->peers, struct peer, i).task == task)
            return true;
    return node->edges->len && g_array_index(node->edges, struct edge, 0).to->task == task;
}

/* While one thread waits for another, that one does not wait for it. */
static double weight_of(const struct linker *linker, const struct node *other, bool only_unsliced) {
    if (is_peer(other, linker->node->task))
        return 0;
    return only_unsliced ? unsliced_ns(linker, other) : other->time_ns;
}

/* Divides the time among the peer's nodes, in proportion to their own. */
static void spread(const struct linker *linker, const struct task *peer, double time_ns, bool only_unsliced) {
    unsigned count = MIN(peer->waits->len, MOST_WAITS);
    double other_ns = count < peer->waits->len ? peer->waited_ns : 0; /* of the waits that are too small for an edge */
    for (unsigned i = 0; i < count; i++)
        other_ns = MAX(other_ns - ((const struct node *)peer->waits->pdata[i])->time_ns, 0);
    double running_ns = weight_of(linker, peer->running, only_unsliced) + 1, total_ns = running_ns + other_ns;
    for (unsigned i = 0; i < count; i++)
        total_ns += weight_of(linker, peer->waits->pdata[i], only_unsliced);
    linker->node->unlinked_ns += MAX(time_ns, 0) * other_ns / total_ns;
    graph_link(linker->node, peer->running, time_ns * running_ns / total_ns, linker->node->lock);
    for (unsigned i = 0; i < count; i++)
        graph_link(linker->node, peer->waits->pdata[i],
                   time_ns * weight_of(linker, peer->waits->pdata[i], only_unsliced) / total_ns, linker->node->lock);
}

/* Links to what the peer did in that interval, each nanosecond of which stands for `scale` of the node's time. */
static void link_overlaps(const struct linker *linker, const struct task *peer, int64_t since_ns, int64_t until_ns,
                          double scale) {
    const struct thread *thread = peer->thread;
    int64_t zero_ns = process_clock_ns(thread->process, 0);
    double left_ns = (double)(until_ns - since_ns);
    const struct slice *slice = slice_last_before(thread, until_ns - zero_ns);
    for (unsigned seen = 0; slice && seen < MOST_SEARCHED; seen++, slice = slice_previous(slice)) {
        int64_t start_ns = clock_start_ns(slice), end_ns = start_ns + slice->duration_ns;
        struct node *other = node_of_slice(linker->graph, slice);
        double shared_ns = CLAMP((double)(MIN(end_ns, until_ns) - MAX(start_ns, since_ns)), 0, left_ns);
        if (other && end_ns <= since_ns)
            break;
        if (!other)
            continue;
        graph_link(linker->node, other, shared_ns * scale, linker->node->lock);
        left_ns -= shared_ns;
    }
    spread(linker, peer, left_ns * scale, true);
}

static int64_t clock_end_ns(const struct thread *thread, bool of_process) {
    const struct process *process = thread->process;
    return process_clock_ns(process, of_process || thread->count > 1
                                         ? process->duration_ns
                                         : quantity_add(thread->start_ns, thread->lifetime_ns));
}

/* Whether the peer can have ended a wait then: by its exit, or else by being awake just before. */
static bool can_have_ended(const struct node *node, const struct task *peer, const struct slice *wait) {
    const struct thread *thread = peer->thread;
    int64_t until_ns = clock_start_ns(wait) + wait->duration_ns;
    int64_t end_ns = clock_end_ns(thread, node->awaits_exits && node->kind != KIND_JOIN);
    if (wait->unfinished)
        return !thread->ended && end_ns >= until_ns - PERCENT_OF(wait->duration_ns, 100 - PEER_LEAST_ALIVE_PERCENT);
    if (node->awaits_exits)
        return llabs(end_ns - until_ns) <= MAX(PEER_WAKING_NS, PERCENT_OF(wait->duration_ns, PEER_EXIT_SLACK_PERCENT));
    if (node->peers->len == 1 && node->lock)
        return true;
    if (wait->cause_thread != NONE)
        return thread == &wait->thread->process->threads[wait->cause_thread];
    int64_t from_ns = until_ns - MIN(PEER_WAKING_NS, PERCENT_OF(wait->duration_ns, PEER_WAKE_SLACK_PERCENT)),
            zero_ns = process_clock_ns(thread->process, 0);
    const struct slice *last = slice_last_before(thread, from_ns - zero_ns);
    return end_ns >= from_ns && process_clock_ns(thread->process, thread->start_ns) < until_ns &&
           !(last && slice_is_wait(last) && clock_start_ns(last) + last->duration_ns > until_ns);
}

static int64_t arrival_ns(const struct task *peer, const struct slice *wait) {
    int64_t start_ns = process_clock_ns(peer->thread->process, peer->thread->start_ns);
    return CLAMP(start_ns, clock_start_ns(wait), clock_start_ns(wait) + wait->duration_ns - 1);
}

/* False if no peer fits. */
static bool link_slice(const struct linker *linker, const struct slice *wait, double scale) {
    const struct node *node = linker->node;
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    ARRAY_EACH (const struct peer, node->peers, peer)
        if (can_have_ended(node, peer->task, wait))
            g_ptr_array_add(chosen, peer->task);
    int64_t until_ns = clock_start_ns(wait) + wait->duration_ns;
    double present_ns = 0;
    POINTERS_EACH (const struct task, chosen, peer)
        present_ns += (double)(until_ns - arrival_ns(peer, wait));
    /* What came before a peer began is not known, so its life stands for its share of the whole wait. */
    POINTERS_EACH (const struct task, chosen, peer)
        link_overlaps(linker, peer, arrival_ns(peer, wait), until_ns, scale * (double)wait->duration_ns / present_ns);
    return chosen->len;
}

static int compare_lengths(const void *left, const void *right) {
    return quantity_descending((*(const struct slice *const *)left)->duration_ns,
                               (*(const struct slice *const *)right)->duration_ns);
}

static void link_node(const struct linker *linker, GPtrArray *slices) {
    const struct node *node = linker->node;
    double left_ns = node->peers_ns, sliced_ns = 0, total = 0;
    g_ptr_array_sort(slices, compare_lengths);
    g_ptr_array_set_size(slices, (int)MIN(slices->len, MOST_SLICES));
    POINTERS_EACH (const struct slice, slices, slice)
        sliced_ns += (double)slice->duration_ns;
    /* Where most waits are kept as slices, the longest are a fair sample of them. */
    double stands_for_ns =
        node->time_ns >= (double)node->count * PEER_SLICED_MEAN_NS ? sliced_ns : MAX(node->time_ns, sliced_ns);
    POINTERS_EACH (const struct slice, slices, slice) {
        double scale = node->peers_ns / stands_for_ns;
        if (link_slice(linker, slice, scale))
            left_ns -= (double)slice->duration_ns * scale;
    }
    ARRAY_EACH (const struct peer, node->peers, peer)
        total += peer->weight;
    ARRAY_EACH (const struct peer, node->peers, peer)
        spread(linker, peer->task, left_ns * peer->weight / total, false);
}

static int compare_times(const void *left, const void *right) {
    double a = (*(const struct node *const *)left)->time_ns, b = (*(const struct node *const *)right)->time_ns;
    return (a < b) - (a > b);
}

void peer_edges_link(struct graph *graph) {
    g_autoptr(GHashTable) sliced_ns = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) slices = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    GRAPH_EACH (graph->tasks, task)
        g_ptr_array_sort(task->waits, compare_times);
    GRAPH_EACH (graph->nodes, node)
        if (node->peers && node->peers_ns > 0)
            g_hash_table_insert(slices, node, g_ptr_array_new());
    PROCESSES_EACH (graph->view->profile, process) {
        ARRAY_EACH (struct slice, process->slices, slice) {
            struct node *node = slice->duration_ns ? node_of_slice(graph, slice) : NULL;
            int64_t known_ns = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(sliced_ns, node));
            g_hash_table_insert(sliced_ns, node, GSIZE_TO_POINTER(quantity_add(known_ns, slice->duration_ns)));
            if (g_hash_table_contains(slices, node))
                g_ptr_array_add(g_hash_table_lookup(slices, node), slice);
        }
    }
    GRAPH_EACH (graph->nodes, node)
        if (node->peers && g_hash_table_contains(slices, node))
            link_node(&(struct linker){graph, sliced_ns, node}, g_hash_table_lookup(slices, node));
}
