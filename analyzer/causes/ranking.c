#include "analyzer/causes/ranking.h"

#include "analyzer/base/thresholds.h"
#include "analyzer/causes/origins.h"
#include "analyzer/causes/wait_class.h"

enum { MOST_HOPS = 200 };

struct ranking {
    struct graph *graph;
    struct problem *problems;
    GPtrArray *list;
    double idle_part; /* of the critical path */
};

static struct problem *problem_of(struct ranking *ranking, const struct origin *origin) {
    struct problem *problem;
    HASH_FIND_PTR(ranking->problems, &origin, problem);
    if (!problem) {
        problem = g_memdup2(&(struct problem){origin, .losses = g_array_new(FALSE, FALSE, sizeof(struct group_loss))},
                            sizeof(*problem));
        HASH_ADD_PTR(ranking->problems, origin, problem);
        g_ptr_array_add(ranking->list, problem);
    }
    return problem;
}

static void destroy_problem(void *problem) {
    g_array_unref(((struct problem *)problem)->losses);
    g_free(problem);
}

static bool is_kept(struct view *view, const struct node *node) {
    return view_keeps_thread(view, node->task->thread) && view_keeps_stack(view, node_process(node), node->stack);
}

/* Groups are visited in turn, and so are their threads, so a group's entry is the last. */
static void add_loss(struct problem *problem, const struct task *task, double time_ns, double scale) {
    GArray *losses = problem->losses;
    if (!losses->len || g_array_index(losses, struct group_loss, losses->len - 1).group != task->group)
        g_array_append_vals(losses, &(struct group_loss){.group = task->group}, 1);
    struct group_loss *loss = &g_array_index(losses, struct group_loss, losses->len - 1);
    loss->own_ns = (loss->task == task ? loss->own_ns : 0) + (task->thread->count > 1 ? time_ns * scale : time_ns);
    loss->task = task;
    loss->mean_ns += time_ns * scale;
    loss->time_ns = MAX(loss->time_ns, MAX(loss->own_ns, loss->mean_ns));
}

/* No time is lost in joining threads that divide the work evenly, or in waiting for shutdown. */
static bool can_lose(const struct graph *graph, const struct node *node, struct origin_share share) {
    const struct origin *origin = share.origin;
    /* A thread that is seldom given work does not wait for whatever its waker happens to do. */
    if (node->edges->len && !node->interrupts_work && !node->awaits_exits &&
        node->time_ns > (double)node->count * PERCENT_OF(graph->span_ns, SELDOM_MEAN_PERCENT_OF_RUN) &&
        share.part * 100 < SELDOM_LEAST_SHARE_PERCENT)
        return false;
    if (origin->wait_class == WAIT_CLASS_IDLE || origin->type == ORIGIN_IS_RUN_QUEUE ||
        wait_ends_at_shutdown(graph, node))
        return false;
    return !node->awaits_exits || (origin->type != ORIGIN_IS_LOCK && node->has_straggler) ||
           (origin->type == ORIGIN_IS_WAIT && origin->wait_class == WAIT_CLASS_WORK);
}

static void add_waits(struct ranking *ranking, const struct task *task, double scale) {
    POINTERS_EACH (const struct node, task->waits, node) {
        for (int i = 0; i < NODE_SHARES && node->shares[i].origin && is_kept(ranking->graph->view, node); i++) {
            const struct origin *origin = node->shares[i].origin;
            double time_ns = node->time_ns * node->shares[i].part;
            /* What a holder waits for with the lock held is not a wait for that lock. */
            if (!can_lose(ranking->graph, node, node->shares[i]) ||
                (origin->type == ORIGIN_IS_LOCK && !node->lock && !node->edges->len))
                continue;
            struct problem *problem = problem_of(ranking, origin);
            add_loss(problem, task, time_ns, scale);
            time_ns = node->awaits_exits ? PERCENT_OF(time_ns, JOIN_VICTIM_WEIGHT_PERCENT) : time_ns;
            if (node->edges->len && time_ns > problem->victim_ns) {
                problem->victim = node;
                problem->victim_ns = time_ns;
            }
        }
    }
}

/* Forty threads that wait at the same time lose that time once. */
static void add_group(struct ranking *ranking, const struct thread_group *group) {
    double scale = MIN(ranking->graph->span_ns / MAX(group->lifetime_ns, 1), 1);
    POINTERS_EACH (const struct task, group->tasks, task) {
        add_waits(ranking, task, scale);
        if (task->thread->runqueue_ns > 0 && view_keeps_thread(ranking->graph->view, task->thread))
            add_loss(problem_of(ranking, origins_run_queue(ranking->graph)), task, (double)task->thread->runqueue_ns,
                     scale);
    }
}

/* Returns how much of the node's time is work. */
static double add_critical(struct ranking *ranking, const struct node *node, double scale) {
    for (int i = 0; i < NODE_SHARES && node->shares[i].origin; i++)
        problem_of(ranking, node->shares[i].origin)->critical_ns += node->time_ns * node->shares[i].part * scale;
    /* Time that only goes round a cycle has no origin, and is not idle. */
    return node->time_ns * scale * (node->shares[0].origin ? origins_work_part(node) : 1);
}

/* The run takes as long as the main threads of the processes whose parents are outside it. */
static void follow_critical_path(struct ranking *ranking) {
    struct graph *graph = ranking->graph;
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) roots = g_ptr_array_new();
    double lifetime_ns = 0, busy_ns = 0;
    PROCESSES_EACH (graph->view->profile, process)
        g_hash_table_add(pids, GSIZE_TO_POINTER(process->pid));
    PROCESSES_EACH (graph->view->profile, process) {
        if (process->thread_count && !g_hash_table_contains(pids, GSIZE_TO_POINTER(process->ppid))) {
            g_ptr_array_add(roots, graph_task(graph, process->threads));
            lifetime_ns += (double)process->threads[0].lifetime_ns;
        }
    }
    double scale = MIN(graph->span_ns / MAX(lifetime_ns, 1), 1);
    POINTERS_EACH (const struct task, roots, root) {
        busy_ns += add_critical(ranking, root->running, scale);
        POINTERS_EACH (const struct node, root->waits, node)
            busy_ns += add_critical(ranking, node, scale);
    }
    ranking->idle_part = CLAMP(1 - busy_ns / graph->span_ns, 0, 1);
}

static int compare_losses(const void *left, const void *right) {
    double a = ((const struct group_loss *)left)->time_ns, b = ((const struct group_loss *)right)->time_ns;
    return (a < b) - (a > b);
}

static int compare_savings(const void *left, const void *right) {
    double a = (*(const struct problem *const *)left)->saving_ns,
           b = (*(const struct problem *const *)right)->saving_ns;
    return (a < b) - (a > b);
}

/* Estimates can overshoot, and in a deadlock all the time goes round and ends in whatever little a thread ran. */
static void limit_losses(struct problem *problem) {
    const struct origin *origin = problem->origin;
    if (origin->type == ORIGIN_IS_WAIT || origin->type == ORIGIN_IS_RUNNING)
        ARRAY_EACH (struct group_loss, problem->losses, loss)
            loss->time_ns = MIN(loss->time_ns, origin->total_ns);
}

static void estimate(const struct ranking *ranking, struct problem *problem) {
    g_array_sort(problem->losses, compare_losses);
    limit_losses(problem);
    problem->worst_ns = problem->losses->len ? g_array_index(problem->losses, struct group_loss, 0).time_ns : 0;

    double on_path_ns = MIN(problem->critical_ns, problem->worst_ns);
    problem->saving_ns =
        on_path_ns + (problem->worst_ns - on_path_ns) * MAX(ranking->idle_part, OFF_PATH_WEIGHT_PERCENT / 100.0);
    problem->saving_ns *= problem->origin->wait_class == WAIT_CLASS_UNSURE ? UNSURE_WEIGHT_PERCENT / 100.0 : 1;
}

GPtrArray *ranking_of_problems(struct graph *graph) {
    struct ranking ranking = {graph, .list = g_ptr_array_new_with_free_func(destroy_problem)};
    GRAPH_EACH (graph->groups, group)
        add_group(&ranking, group);
    follow_critical_path(&ranking);
    POINTERS_EACH (struct problem, ranking.list, problem)
        estimate(&ranking, problem);
    HASH_CLEAR(hh, ranking.problems);
    g_ptr_array_sort(ranking.list, compare_savings);
    return ranking.list;
}

static const struct node *next_hop(struct graph *graph, const struct node *node, const struct origin *origin,
                                   GHashTable *seen) {
    const struct node *best = NULL;
    double own_ns = node->time_ns - node_caused_ns(node);
    double most_ns = origins_own(graph, node, origin->wait_class) == origin ? own_ns : 0;
    ARRAY_EACH (const struct edge, node->edges, edge) {
        double time_ns = edge->time_ns * origins_part_along(graph, node, edge, origin);
        if (time_ns > most_ns && !g_hash_table_contains(seen, edge->to)) {
            most_ns = time_ns;
            best = edge->to;
        }
    }
    return best;
}

GPtrArray *ranking_chain(struct graph *graph, const struct problem *problem) {
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    GPtrArray *chain = g_ptr_array_new();
    for (const struct node *node = problem->victim; node && g_hash_table_size(seen) < MOST_HOPS;) {
        g_hash_table_add(seen, (void *)node);
        /* A cycle through one group and stack is cut out. */
        unsigned length = 0;
        while (length < chain->len && !(((const struct node *)chain->pdata[length])->task->group == node->task->group &&
                                        ((const struct node *)chain->pdata[length])->stack == node->stack))
            length++;
        g_ptr_array_set_size(chain, (int)length);
        g_ptr_array_add(chain, (void *)node);
        bool has_arrived =
            length && !node->lock && origins_own(graph, node, problem->origin->wait_class) == problem->origin;
        node = has_arrived ? NULL : next_hop(graph, node, problem->origin, seen);
    }
    return chain;
}
