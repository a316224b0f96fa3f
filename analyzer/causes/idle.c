#include "analyzer/causes/idle.h"

#include "analyzer/causes/graph.h"
#include "analyzer/causes/wait_class.h"

/* A thread that waits for work is held up only if something needs it, or if it has a steady flow of work to finish. */
static bool is_needed(const struct graph *graph, const struct node *node) {
    return !wait_ends_at_shutdown(graph, node) &&
           (node->task->group->is_awaited || (node->task->thread->ended && wait_is_woken_often(node)));
}

static bool is_stalled(const struct graph *graph, const struct node *node) {
    if (node->wait_class == WAIT_CLASS_WORK || node->interrupts_work)
        return node->edges->len || node->wait_class == WAIT_CLASS_WORK;
    /* A first thread that waits only a few times waits for its workers to finish. */
    bool is_first = node->task->thread == node_process(node)->threads;
    if (node->awaits_ends || (is_first && node->count < 5) || !node->edges->len || !is_needed(graph, node))
        return false;
    double part = 0;
    for (int i = 0; i < NODE_SHARES && node->shares[i].origin; i++)
        part += node->shares[i].origin->wait_class == WAIT_CLASS_WORK ? node->shares[i].part : 0;
    return part >= 0.5;
}

int64_t idle_ns(struct view *view, const struct process *process, const struct row *wait) {
    const struct view_options *options = &view->options;
    unsigned matches = options->idle || options->not_idle ? view_stack_matches(view, process, wait->stack) : 0;
    if (matches & (MATCH_IDLE | MATCH_NOT_IDLE) || options->no_idle)
        return matches & MATCH_IDLE && !(matches & MATCH_NOT_IDLE) ? wait->waits.blocked_ns : 0;
    const struct graph *graph = graph_of(view);
    const struct node *node = graph_find(graph, process_thread(process, wait->thread), wait->stack);
    if (is_stalled(graph, node))
        return 0;
    /* Only waits with a real lock held are counted apart. */
    int64_t holding_ns = wait->waits.holding_ns ?: node->held_ns >= node->time_ns / 4 ? wait->waits.blocked_ns : 0;
    return MAX(wait->waits.blocked_ns - (node->held_lock ? holding_ns : 0), 0);
}
