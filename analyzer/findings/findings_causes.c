/* A finding for each root cause of waiting that matters: a lock, a stall, a bottleneck, or too few CPUs. */
#include "analyzer/causes/origins.h"
#include "analyzer/causes/ranking.h"
#include "analyzer/causes/wait_class.h"
#include "analyzer/figures/locks.h"
#include "analyzer/figures/samples.h"
#include "analyzer/findings/rules.h"

enum { MOST_FINDINGS = 4 };

/* A problem, while its finding is made. */
struct inquiry {
    struct view *view;
    struct graph *graph;
    const struct problem *problem;
    const GPtrArray *chain;
    const struct node *chain_end; /* NULL if the chain has no second link */
};

static const struct location *site_of(struct view *view, const struct node *node) {
    return view_site(view, node_process(node), node->stack);
}

/* The culprit's own group is among them only if its threads waited for each other. */
static void list_waiters(struct group_wait *waiters, const struct problem *problem,
                         const struct thread_group *culprit) {
    unsigned count = 0;
    bool waits_for_itself = problem->victim && problem->victim->task->group == culprit;
    ARRAY_EACH (const struct group_loss, problem->losses, loss)
        if (count < FINDING_WAITERS && loss->time_ns >= PERCENT_OF(problem->worst_ns, WAITER_LEAST_PERCENT_OF_WORST) &&
            (loss->group != culprit || waits_for_itself))
            waiters[count++] = (struct group_wait){loss->group, graph_whole_ns(loss->time_ns)};
}

static void list_links(struct finding *finding, const GPtrArray *chain) {
    for (unsigned i = 0; chain->len > 1 && i < MIN(chain->len, FINDING_LINKS); i++) {
        const struct node *node = chain->pdata[i];
        finding->chain[i] =
            (struct link){node->task->thread, thread_group_name(node->task->group), node->stack, node->kind, node->lock,
                          node->awaits_exits, graph_whole_ns(node->time_ns)};
    }
}

static struct lock_holder holder_at(struct view *view, const struct site *site) {
    const struct thread *thread = site_heaviest(site)->thread;
    enum holder_state state = HOLDER_AT_SITE;
    if (site->kind == KIND_HAND_OFF)
        state = HOLDER_HAND_OFF;
    else if (site->location->function->kind == FUNCTION_MARKER)
        state = thread == &thread->process->nobody ? HOLDER_UNKNOWN : HOLDER_WITHOUT_SITE;
    return (struct lock_holder){state,          thread,     site_start_function(view, site),
                                site->location, site->kind, site->value};
}

/* Where the lock mostly passes from hand to hand, no holder is slow, and the code to change takes it too often. */
static void blame_holder(struct finding *finding, const struct inquiry *inquiry, const struct lock_summary *lock,
                         const struct site *holder) {
    if (holder->kind == KIND_HAND_OFF) {
        g_autoptr(GPtrArray) waiters = sites_rank(inquiry->view, lock->waiters);
        finding_blame_site(finding, inquiry->view, waiters->pdata[0]);
        return;
    }
    finding_blame_site(finding, inquiry->view, holder);
    if (holder->kind != KIND_RUNNING)
        return;
    const struct thread *thread = site_heaviest(holder)->thread;
    const struct thread_group *group = graph_task(inquiry->graph, thread)->group;
    struct running running = running_find(inquiry->graph, group, lock->name);
    if (!running.location && !finding->function)
        running = running_find(inquiry->graph, group, NULL);
    if (running.location)
        finding->function = view_function_label(inquiry->view, running.location->function);
    finding->lock.group = group;
    finding->lock.running = running;
    finding->lock.needs_cpu_event = !finding->function && !process_has_event(thread->process, "cpu");
}

/* A lock whose holders mostly wait in turn is a link in another finding's chain. */
static bool is_passed_through(const struct inquiry *inquiry, const struct lock_summary *lock) {
    double own_ns = 0;
    SAMPLES_EACH (lock->waiters, sample)
        own_ns += (double)sample->value *
                  origins_part(graph_find(inquiry->graph, sample->thread, sample->stack), inquiry->problem->origin);
    return own_ns < PERCENT_OF((double)lock->wait_ns, LOCK_LEAST_OWN_PERCENT);
}

static bool find_lock(struct finding *finding, const struct inquiry *inquiry, const GPtrArray *locks) {
    struct view *view = inquiry->view;
    const struct lock_summary *lock = NULL;
    POINTERS_EACH (const struct lock_summary, locks, each)
        lock = lock ?: each->name == inquiry->problem->origin->name ? each : NULL;
    if (!lock || is_passed_through(inquiry, lock) || (view->profile->uncut && g_str_equal(lock->origin, "other")))
        return false;
    g_autoptr(GPtrArray) holders = sites_rank(view, lock->holders);
    *finding = (struct finding){FINDING_LOCK, &metrics[METRIC_LOCK_BLAME],
                                .lock = {lock->name, lock->wait_ns, .blame_ns = sites_total(holders)}};
    finding_add_processes(finding, lock->waiters);
    finding_add_processes(finding, lock->holders);
    if (holders->len) {
        const struct site *first = holders->pdata[0];
        bool is_sole = first->value / LOCK_SOLE_HOLDER_TIMES > finding->lock.blame_ns - first->value;
        finding->lock.holder_count = is_sole ? 1 : MIN(holders->len, FINDING_HOLDERS);
        for (unsigned i = 0; i < finding->lock.holder_count; i++)
            finding->lock.holders[i] = holder_at(view, holders->pdata[i]);
        blame_holder(finding, inquiry, lock, first);
    }
    const struct node *end = inquiry->chain_end;
    finding->lock.is_indirect =
        end && (end != inquiry->chain->pdata[1] || node_process(end) != node_process(inquiry->chain->pdata[0]));
    return true;
}

static bool find_stall(struct finding *finding, const struct inquiry *inquiry) {
    struct view *view = inquiry->view;
    const struct origin *origin = inquiry->problem->origin;
    const struct node *heaviest = NULL, *end = inquiry->chain_end;
    *finding = (struct finding){origin->wait_class == WAIT_CLASS_UNSURE ? FINDING_IDLE : FINDING_STALL,
                                .metric = &metrics[METRIC_BLOCKED]};
    struct stall_finding *stall = &finding->stall;
    GRAPH_EACH (inquiry->graph->nodes, node) {
        if (node->kind != origin->kind || !node->depth || view_place(view, site_of(view, node)) != origin->name)
            continue;

        stall->count = quantity_add(stall->count, node->count);
        heaviest = heaviest && heaviest->time_ns >= node->time_ns ? heaviest : node;
        finding_add_process(finding, node_process(node));
    }
    heaviest = end && end->depth && view_place(view, site_of(view, end)) == origin->name ? end : heaviest;
    if (!heaviest || site_of(view, heaviest)->function->kind == FUNCTION_MARKER)
        return false;
    stall->thread = heaviest->task->thread;
    stall->stack = heaviest->stack;
    stall->blocked_ns = graph_whole_ns(origin->total_ns);
    stall->lacks_waker =
        finding->kind == FINDING_STALL && kind_has_waker(origin->kind) && wait_is_mostly_unwoken(heaviest);
    list_waiters(stall->waiters, inquiry->problem, heaviest->task->group);
    finding_blame(finding, view, stall->thread, stall->stack);
    return true;
}

static bool find_bottleneck(struct finding *finding, const struct inquiry *inquiry) {
    const struct thread_group *group = inquiry->problem->origin->name;
    const struct node *end = inquiry->chain_end;
    bool has_samples = process_has_event(thread_group_first(group)->process, "cpu");
    struct running running = running_find(inquiry->graph, group, NULL);
    *finding = (struct finding){FINDING_BOTTLENECK, has_samples ? &metrics[METRIC_CPU] : NULL,
                                .bottleneck = {group, .lifetime_ns = graph_whole_ns(group->lifetime_ns), running,
                                               .needs_cpu_event = !has_samples}};
    double cpu_ns = 0;
    POINTERS_EACH (const struct task, group->tasks, task) {
        cpu_ns += (double)MAX(task->thread->cpu_ns, 0);
        finding_add_process(finding, task->thread->process);
    }
    finding->bottleneck.cpu_ns = graph_whole_ns(MIN(cpu_ns, group->lifetime_ns));
    if (running.location)
        finding->function = view_function_label(inquiry->view, running.location->function);
    else if (end && end->kind == KIND_RUNNING && end->stack != NONE)
        finding->bottleneck.woke_at = site_of(inquiry->view, end);
    finding->thread = group->tasks->len > 1 ? group->role : view_role_label(inquiry->view, thread_group_first(group));
    list_waiters(finding->bottleneck.waiters, inquiry->problem, group);
    return true;
}

static bool find_starvation(struct finding *finding, const struct inquiry *inquiry) {
    const struct thread_group *worst = g_array_index(inquiry->problem->losses, struct group_loss, 0).group;
    *finding = (struct finding){FINDING_STARVATION, .thread = worst->role, .starvation.worst = worst};
    struct starvation_finding *starvation = &finding->starvation;
    GRAPH_EACH (inquiry->graph->tasks, task) {
        const struct thread *thread = task->thread;
        if (thread->runqueue_ns < MAX(PERCENT_OF(thread->lifetime_ns, STARVED_LEAST_PERCENT_OF_LIFE), 1) ||
            !view_keeps_thread(inquiry->view, thread))
            continue;
        starvation->cpu_ns = quantity_add(starvation->cpu_ns, MAX(thread->cpu_ns, 0));
        starvation->queued_ns = quantity_add(starvation->queued_ns, thread->runqueue_ns);
        starvation->threads = quantity_add(starvation->threads, thread->count);
        starvation->cpus = MAX(starvation->cpus, thread->cpus);
        if (thread->process->cpu_quota.throttled_periods)
            starvation->throttled = thread->process;
        finding_add_process(finding, thread->process);
    }
    starvation->is_crowded_out = !starvation->throttled && starvation->threads <= starvation->cpus;
    return starvation->queued_ns >=
           MAX(PERCENT_OF(starvation->cpu_ns, STARVATION_LEAST_PERCENT_OF_CPU), STARVATION_LEAST_NS);
}

static bool matters(const struct profile *profile, const struct problem *problem) {
    static const int least_per_mille[] = {
        [ORIGIN_IS_WAIT] = STALL_LEAST_PER_MILLE_OF_RUN,
        [ORIGIN_IS_LOCK] = LOCK_LEAST_PER_MILLE_OF_RUN,
        [ORIGIN_IS_RUNNING] = BOTTLENECK_LEAST_PER_MILLE_OF_RUN,
        [ORIGIN_IS_RUN_QUEUE] = STARVATION_LEAST_PER_MILLE_OF_RUN,
    };
    int64_t worst_ns = graph_whole_ns(problem->worst_ns);
    /* What may be idle is worth reporting only if others wait for it. */
    if (problem->origin->wait_class == WAIT_CLASS_UNSURE)
        return problem->victim && profile_time_matters(profile, worst_ns, IDLE_LEAST_PER_MILLE_OF_RUN);
    return profile_time_matters(profile, worst_ns, least_per_mille[problem->origin->type]);
}

static bool find_cause(struct finding *finding, const struct inquiry *inquiry, const GPtrArray *locks) {
    switch (inquiry->problem->origin->type) {
    case ORIGIN_IS_LOCK:
        return find_lock(finding, inquiry, locks);
    case ORIGIN_IS_WAIT:
        return find_stall(finding, inquiry);
    case ORIGIN_IS_RUNNING:
        return find_bottleneck(finding, inquiry);
    default:
        return find_starvation(finding, inquiry);
    }
}

void findings_add_causes(struct view *view, GArray *list) {
    struct graph *graph = graph_of(view);
    g_autoptr(GPtrArray) problems = ranking_of_problems(graph);
    g_autoptr(GPtrArray) locks = locks_summarise(view, true);
    unsigned most = list->len + MOST_FINDINGS;
    POINTERS_EACH (const struct problem, problems, problem) {
        if (list->len == most || !matters(view->profile, problem))
            continue;
        g_autoptr(GPtrArray) chain = ranking_chain(graph, problem);
        struct inquiry inquiry = {view, graph, problem, chain, chain->len > 1 ? chain->pdata[chain->len - 1] : NULL};
        struct finding finding;
        if (!find_cause(&finding, &inquiry, locks))
            continue;
        finding.saving_ns = graph_whole_ns(problem->saving_ns);
        list_links(&finding, chain);
        g_array_append_val(list, finding);
    }
}

static bool has_hardly_run(const struct process *process) {
    int64_t cpu_ns = 0;
    THREADS_EACH (process, thread)
        cpu_ns = quantity_add(cpu_ns, MAX(thread->cpu_ns, 0));
    return cpu_ns < PERCENT_OF(process_span_ns(process), IDLE_MOST_CPU_PERCENT_OF_LIFE);
}

void findings_add_idleness(struct view *view, GArray *list) {
    g_autoptr(GArray) samples = samples_of_idleness(view, true);
    g_autoptr(GPtrArray) sites = sites_rank(view, samples);
    POINTERS_EACH (const struct site, sites, site) {
        const struct sample *heaviest = site_heaviest(site);
        if (site->kind == KIND_JOIN || graph_find(graph_of(view), heaviest->thread, heaviest->stack)->awaits_exits)
            continue;
        if (!profile_time_matters(view->profile, site->value, IDLE_LEAST_PER_MILLE_OF_RUN) ||
            !has_hardly_run(heaviest->thread->process))
            return;
        struct finding finding = {FINDING_IDLE, &metrics[METRIC_BLOCKED],
                                  .stall = {heaviest->thread, heaviest->stack, site->value,
                                            .count = site_count(site, &metrics[METRIC_BLOCKED])}};
        finding_add_processes(&finding, site->samples);
        finding_blame_site(&finding, view, site);
        g_array_append_val(list, finding);
        return;
    }
}
