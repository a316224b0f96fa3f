#include "analyzer/causes/idle.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/causes/origins.h"
#include "analyzer/causes/wait_class.h"

/* A wait for work delays the run only if a main thread waits for this one, or if this one has a stream to finish. */
static bool is_needed(const struct graph *graph, const struct node *node) {
    return !wait_ends_at_shutdown(graph, node) &&
           (node->task->group->is_awaited || (node->task->thread->ended && wait_is_woken_often(node)));
}

static bool is_stalled(const struct graph *graph, const struct node *node) {
    if (node->wait_class == WAIT_CLASS_WORK || node->interrupts_work)
        return node->edges->len || node->wait_class == WAIT_CLASS_WORK;
    /* A main thread that waits only a few times waits for its workers to finish. */
    if (node->awaits_exits || (task_is_main(node->task) && node->count < OFTEN_LEAST_WAITS) || !node->edges->len ||
        !is_needed(graph, node))
        return false;
    return origins_work_part(node) * 100 >= STALLED_LEAST_WORK_PERCENT;
}

int64_t idle_ns(struct view *view, const struct process *process, const struct row *wait) {
    enum wait_class chosen = wait_class_by_options(view, process, wait->stack);
    if (chosen != WAIT_CLASS_UNSURE)
        return chosen == WAIT_CLASS_IDLE ? wait->waits.blocked_ns : 0;
    const struct graph *graph = graph_of(view);
    const struct node *node = graph_find(graph, process_thread(process, wait->thread), wait->stack);
    if (is_stalled(graph, node))
        return 0;
    /* Time with a contended lock held is never idle. The library measures it only for pthread's locks. */
    int64_t holding_ns = wait->waits.holding_ns ?: wait_is_a_hold(node) ? wait->waits.blocked_ns : 0;
    return MAX(wait->waits.blocked_ns - (node->held_lock ? holding_ns : 0), 0);
}
