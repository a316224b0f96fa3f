/* A finding for each origin of waiting that matters: a lock, a stall, a bottleneck, or too few CPUs. */
#include "analyzer/causes/idle.h"
#include "analyzer/causes/origins.h"
#include "analyzer/causes/ranking.h"
#include "analyzer/causes/running.h"
#include "analyzer/figures/locks.h"
#include "analyzer/figures/samples.h"
#include "analyzer/findings/findings_draft.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_FINDINGS = 4, MOST_GROUPS = 3, LEAST_QUEUED_NS = 50000000 };

#define CPU_COMMAND "analyzer run --for latency -- COMMAND"
#define NS_TEXT(time_ns) TIME_TEXT(graph_whole_ns(time_ns))
#define PART_TEXT(part_ns, whole_ns) SHARE_TEXT(graph_whole_ns(MIN(part_ns, whole_ns)), graph_whole_ns(whole_ns))

static const char *place_of(struct view *view, const struct node *node) {
    return view_place(view, view_site(view, node_process(node), node->stack));
}

/* An address tells a reader little. */
static void say_place(struct findings *findings, const struct process *process, int32_t stack) {
    const struct location *site = view_site(findings->view, process, stack),
                          *named = view_named_site(findings->view, process, stack);
    SAY(findings, "%s", view_place(findings->view, site));
    if (named != site)
        SAY(findings, " under %s", view_place(findings->view, named));
}

static const struct thread *first_of(const struct thread_group *group) {
    return ((const struct task *)group->tasks->pdata[0])->thread;
}

/* The kernel keeps only the start of a program's name. */
static const char *name_of(const struct thread_group *group) {
    return first_of(group)->name == group->role && g_str_has_prefix(group->program, group->role) &&
                   strlen(group->role) == 15
               ? group->program
               : group->role;
}

/* "reader x3", or among several programs "reader x3 of server" */
static void say_group(struct findings *findings, const struct thread_group *group) {
    int64_t count = 0;
    POINTERS_EACH (const struct task, group->tasks, task)
        count = quantity_add(count, task->thread->count);
    SAY(findings, "%s", name_of(group));
    if (count > 1)
        SAY(findings, " x%" PRId64, count);
    if (findings->view->profile->processes->len > 1 && !g_str_has_prefix(group->program, group->role))
        SAY(findings, " of %s", group->program);
}

/* The culprit's own group is among them only if its threads waited for each other. */
static void say_waiters(struct findings *findings, const struct problem *problem, const struct thread_group *culprit) {
    unsigned told = 0;
    ARRAY_EACH (const struct group_loss, problem->losses, loss) {
        if (told == MOST_GROUPS || loss->time_ns < problem->worst_ns / 10 ||
            (loss->group == culprit && !(problem->victim && problem->victim->task->group == culprit)))
            continue;
        SAY(findings, told++ ? ", " : "; waiting for it: ");
        say_group(findings, loss->group);
        SAY(findings, " %s%s", loss->group->tasks->len > 1 ? "up to " : "", NS_TEXT(loss->time_ns));
    }
}

static void keep_chain(struct findings *findings, const GPtrArray *chain) {
    for (unsigned i = 0; chain->len > 1 && i < MIN(chain->len, FINDING_LINKS); i++) {
        const struct node *node = chain->pdata[i];
        findings->chain[i] = (struct link){node->task->thread, name_of(node->task->group),   node->stack, node->kind,
                                           node->lock,         graph_whole_ns(node->time_ns)};
    }
}

static void say_chain(struct findings *findings, const GPtrArray *chain) {
    keep_chain(findings, chain);
    for (unsigned i = 0; i + 1 < MIN(chain->len, FINDING_LINKS); i++) {
        const struct node *node = chain->pdata[i], *next = chain->pdata[i + 1];
        SAY(findings, i ? ", which" : ". Chain: %s", name_of(node->task->group));
        SAY(findings, " waits in ");
        say_place(findings, node_process(node), node->stack);
        SAY(findings, " for ");
        if (node->lock)
            SAY(findings, "%s, held by ", strstr(node->lock, place_of(findings->view, node)) ? "a lock" : node->lock);
        else if (node->awaits_exits)
            SAY(findings, "the end of ");
        SAY(findings, "%s", name_of(next->task->group));
        if (node_process(next)->pid != node_process(node)->pid)
            SAY(findings, " in process %" PRId64, node_process(next)->pid);
    }
}

static void say_running(struct findings *findings, const struct running *running) {
    SAY(findings, "%s of %s samples in %s", SHARE_TEXT(running->samples, running->total), COUNT_TEXT(running->total),
        view_place(findings->view, running->location));
    if (running->helper)
        SAY(findings, ", mostly in its call of %s", view_brief_name(findings->view, running->helper->function));
    findings->function = view_function_label(findings->view, running->location->function);
}

/* "backend_handler slept in flush_work (blocky.c:31)" */
static void say_deed(struct findings *findings, const struct site *site, const char *deed, const char *preposition) {
    const char *task = site_actor(findings->view, site);
    const struct thread *thread = site_heaviest(site)->thread;
    if (task == view_brief_name(findings->view, site->location->function) || thread == &thread->process->nobody)
        SAY(findings, "%s %s", site->place, deed);
    else
        SAY(findings, "%s %s %s %s", task, deed, preposition, site->place);
}

static void say_holder(struct findings *findings, const struct site *holder) {
    const struct thread *thread = site_heaviest(holder)->thread;
    if (holder->kind == KIND_HAND_OFF) {
        SAY(findings, "while the lock passed from one thread to the next");
    } else if (thread == &thread->process->nobody && holder->location->function->kind == FUNCTION_MARKER) {
        SAY(findings, "has no known holder");
    } else if (holder->location->function->kind == FUNCTION_MARKER) {
        SAY(findings, "while thread %s held it and ran", view_role_label(findings->view, thread));
    } else {
        SAY(findings, "while ");
        if (holder->kind == KIND_RUNNING)
            say_deed(findings, holder, "held it and ran", "up to the unlock in");
        else
            say_deed(findings, holder, kinds[holder->kind].past, "in");
    }
}

/* Where the lock mostly passes from hand to hand, no holder is slow, and the code to change takes it too often. */
static void accuse_holder(struct findings *findings, const struct lock_summary *lock, const struct site *holder) {
    struct graph *graph = graph_of(findings->view);
    if (holder->kind == KIND_HAND_OFF) {
        g_autoptr(GPtrArray) waiters = sites_rank(findings->view, lock->waiters);
        accuse_site(findings, waiters->pdata[0]);
        return;
    }
    accuse_site(findings, holder);
    if (holder->kind != KIND_RUNNING)
        return;
    const struct thread *thread = site_heaviest(holder)->thread;
    const struct thread_group *group = graph_task(graph, thread)->group;
    struct running running = running_find(graph, group, lock->name);
    if (!running.location && !findings->function)
        running = running_find(graph, group, NULL);
    if (running.location) {
        SAY(findings, "; meanwhile %s had ", name_of(group));
        say_running(findings, &running);
    } else if (!findings->function && !process_has_event(thread->process, "cpu")) {
        SAY(findings, "; " CPU_COMMAND " would name the function");
    }
}

/* A lock whose holders mostly wait in turn is a link in another finding's chain. */
static bool is_passed_through(struct graph *graph, const struct lock_summary *lock, const struct origin *origin) {
    double ending_ns = 0;
    SAMPLES_EACH (lock->waiters, sample)
        ending_ns += (double)sample->value * origins_part(graph_find(graph, sample->thread, sample->stack), origin);
    return ending_ns < (double)lock->wait_ns / 4;
}

static void find_lock(struct findings *findings, const struct problem *problem, const GPtrArray *locks) {
    const struct lock_summary *lock = NULL;
    POINTERS_EACH (const struct lock_summary, locks, each)
        lock = lock ?: each->name == problem->origin->name ? each : NULL;
    if (!lock || is_passed_through(graph_of(findings->view), lock, problem->origin) ||
        (findings->view->profile->uncut && g_str_equal(lock->origin, "other")))
        return;
    SAY(findings, "%s: threads waited %s", lock->name, TIME_TEXT(lock->wait_ns));
    g_autoptr(GPtrArray) holders = sites_rank(findings->view, lock->holders);
    int64_t blame_ns = sites_total(holders), told_ns = 0;
    for (unsigned i = 0; i < MIN(holders->len, 2) && told_ns <= blame_ns / 3 * 2; i++) {
        const struct site *holder = holders->pdata[i];
        SAY(findings, "; %s%s ", SHARE_TEXT(holder->value, blame_ns), i ? "" : " of it");
        say_holder(findings, holder);
        told_ns += holder->value;
    }
    if (holders->len)
        accuse_holder(findings, lock, holders->pdata[0]);
    g_autoptr(GPtrArray) chain = ranking_chain(graph_of(findings->view), problem);
    keep_chain(findings, chain);
    if (chain->len > 2 || (chain->len == 2 && node_process(chain->pdata[0]) != node_process(chain->pdata[1])))
        say_chain(findings, chain);
    conclude(findings, "lock", &metrics[METRIC_LOCK_BLAME]);
}

static void say_blocked(struct findings *findings, const struct thread *thread, int32_t stack, int64_t time_ns,
                        int64_t count) {
    say_place(findings, thread->process, stack);
    SAY(findings, ": threads were blocked %s in %s (%s wait%s)", TIME_TEXT(time_ns),
        process_wrapped_call(thread->process, stack) ?: "a call", COUNT_TEXT(count), words_plural(count));
    accuse(findings, thread, stack);
}

static void say_undecided(struct findings *findings) {
    g_autofree char *pattern = g_regex_escape_string(findings->function ?: "FUNCTION", -1);
    g_autoptr(GString) command = g_string_new("--not-idle");
    words_append_quoted(command, pattern);
    SAY(findings,
        "; this is ranked as idle, since nothing shows that work was waiting; if it was, analyzer %s follows its chain",
        command->str);
}

static void find_stall(struct findings *findings, const struct problem *problem) {
    struct graph *graph = graph_of(findings->view);
    const struct origin *origin = problem->origin;
    g_autoptr(GPtrArray) chain = ranking_chain(graph, problem);
    const struct node *heaviest = NULL, *end = chain->len > 1 ? chain->pdata[chain->len - 1] : NULL;
    double time_ns = 0;
    int64_t count = 0;
    GRAPH_EACH (graph->nodes, node) {
        if (node->kind != origin->kind || !node->depth || place_of(findings->view, node) != origin->name)
            continue;
        time_ns += node->time_ns;
        count = quantity_add(count, node->count);
        heaviest = heaviest && heaviest->time_ns >= node->time_ns ? heaviest : node;
    }
    heaviest = end && end->depth && place_of(findings->view, end) == origin->name ? end : heaviest;
    if (!heaviest ||
        view_site(findings->view, node_process(heaviest), heaviest->stack)->function->kind == FUNCTION_MARKER)
        return;
    say_blocked(findings, heaviest->task->thread, heaviest->stack, graph_whole_ns(time_ns), count);
    say_waiters(findings, problem, heaviest->task->group);
    if (origin->wait_class == WAIT_CLASS_UNSURE)
        say_undecided(findings);
    else if (kind_has_waker(origin->kind) && heaviest->woken_ns < heaviest->time_ns / 2)
        SAY(findings, "; no thread of the run is known to have ended most of that");
    say_chain(findings, chain);
    conclude(findings, origin->wait_class == WAIT_CLASS_UNSURE ? "idle" : "stall", &metrics[METRIC_BLOCKED]);
}

static void find_bottleneck(struct findings *findings, const struct problem *problem) {
    struct graph *graph = graph_of(findings->view);
    const struct thread_group *group = problem->origin->name;
    double cpu_ns = 0;
    POINTERS_EACH (const struct task, group->tasks, task)
        cpu_ns += (double)MAX(task->thread->cpu_ns, 0);
    struct running running = running_find(graph, group, NULL);
    SAY(findings, "Thread ");
    say_group(findings, group);
    SAY(findings, " limits the run");
    if (cpu_ns > 0)
        SAY(findings, ": it ran for %s of its life", PART_TEXT(cpu_ns, group->lifetime_ns));
    if (running.location) {
        SAY(findings, ", with ");
        say_running(findings, &running);
    }
    say_waiters(findings, problem, group);
    bool has_samples = process_has_event(first_of(group)->process, "cpu");
    g_autoptr(GPtrArray) chain = ranking_chain(graph, problem);
    const struct node *end = chain->len > 1 ? chain->pdata[chain->len - 1] : NULL;
    if (!running.location && end && end->kind == KIND_RUNNING && end->stack != NONE)
        SAY(findings, "; it ran up to a wake from %s", place_of(findings->view, end));
    if (!has_samples)
        SAY(findings, "; " CPU_COMMAND " would name the function");
    say_chain(findings, chain);
    findings->thread = group->tasks->len > 1 ? group->role : view_role_label(findings->view, first_of(group));
    conclude(findings, "bottleneck", has_samples ? &metrics[METRIC_CPU] : NULL);
}

struct demand {
    double cpu_ns, queued_ns;
    int64_t threads, cpus;
    const struct process *limited;
};

static struct demand find_demand(const struct graph *graph) {
    struct demand demand = {0};
    GRAPH_EACH (graph->tasks, task) {
        const struct thread *thread = task->thread;
        if (thread->runqueue_ns < MAX(thread->lifetime_ns / 10, 1) || !view_keeps_thread(graph->view, thread))
            continue;
        demand.cpu_ns += (double)MAX(thread->cpu_ns, 0);
        demand.queued_ns += (double)thread->runqueue_ns;
        demand.threads = quantity_add(demand.threads, thread->count);
        demand.cpus = MAX(demand.cpus, thread->cpus);
        demand.limited = thread->process->cpu_quota.throttled_periods ? thread->process : demand.limited;
    }
    return demand;
}

static void find_starvation(struct findings *findings, const struct problem *problem) {
    struct graph *graph = graph_of(findings->view);
    struct demand demand = find_demand(graph);
    const struct thread_group *group = g_array_index(problem->losses, struct group_loss, 0).group;
    if (demand.queued_ns < MAX(demand.cpu_ns / 2, LEAST_QUEUED_NS))
        return;
    SAY(findings, "Too few CPUs: %s thread%s waited %s for one and ran %s", COUNT_TEXT(demand.threads),
        words_plural(demand.threads), NS_TEXT(demand.queued_ns), NS_TEXT(demand.cpu_ns));
    if (demand.cpus)
        SAY(findings, ", with %s CPU%s allowed", COUNT_TEXT(demand.cpus), words_plural(demand.cpus));
    if (demand.limited)
        SAY(findings,
            "; their cgroup has a quota of %.3g CPUs, and since it was made has been throttled in %s of its periods",
            (double)demand.limited->cpu_quota.quota_us / (double)MAX(demand.limited->cpu_quota.period_us, 1),
            PART_TEXT((double)demand.limited->cpu_quota.throttled_periods, (double)demand.limited->cpu_quota.periods));
    else if (demand.threads <= demand.cpus)
        SAY(findings, "; that is enough for them, so other programs must have had the rest");
    SAY(findings, "; worst off: ");
    say_group(findings, group);
    findings->thread = group->role;
    conclude(findings, "starvation", NULL);
}

/* Thousandths of the run that a group must lose. */
static int least_loss(const struct origin *origin) {
    static const int by_type[] = {
        [ORIGIN_IS_WAIT] = 100, [ORIGIN_IS_LOCK] = 10, [ORIGIN_IS_RUNNING] = 250, [ORIGIN_IS_RUN_QUEUE] = 250};
    return origin->wait_class == WAIT_CLASS_UNSURE ? 250 : by_type[origin->type];
}

void findings_add_causes(struct findings *findings) {
    g_autoptr(GPtrArray) problems = ranking_of_problems(graph_of(findings->view));
    g_autoptr(GPtrArray) locks = locks_summarise(findings->view, true);
    unsigned most = findings->list->len + MOST_FINDINGS;
    POINTERS_EACH (const struct problem, problems, problem) {
        const struct origin *origin = problem->origin;
        /* What may be idle is worth a sentence only if others wait for it. */
        if (findings->list->len == most || (origin->wait_class == WAIT_CLASS_UNSURE && !problem->victim) ||
            !profile_time_matters(findings->view->profile, graph_whole_ns(problem->worst_ns), least_loss(origin)))
            continue;
        findings->saving_ns = graph_whole_ns(problem->saving_ns);
        if (origin->type == ORIGIN_IS_LOCK)
            find_lock(findings, problem, locks);
        else if (origin->type == ORIGIN_IS_WAIT)
            find_stall(findings, problem);
        else if (origin->type == ORIGIN_IS_RUNNING)
            find_bottleneck(findings, problem);
        else
            find_starvation(findings, problem);
    }
    findings->saving_ns = 0;
}

void findings_add_idleness(struct findings *findings) {
    struct graph *graph = graph_of(findings->view);
    g_autoptr(GArray) samples = samples_of_idleness(findings->view, true);
    g_autoptr(GPtrArray) sites = sites_rank(findings->view, samples);
    POINTERS_EACH (const struct site, sites, site) {
        const struct sample *heaviest = site_heaviest(site);
        const struct node *node = graph_find(graph, heaviest->thread, heaviest->stack);
        if (site->kind == KIND_JOIN || node->awaits_exits)
            continue;
        int64_t cpu_ns = 0;
        THREADS_EACH (heaviest->thread->process, thread)
            cpu_ns = quantity_add(cpu_ns, MAX(thread->cpu_ns, 0));
        if (profile_time_matters(findings->view->profile, site->value, 250) &&
            cpu_ns < process_span_ns(heaviest->thread->process) / 2) {
            say_blocked(findings, heaviest->thread, heaviest->stack, site->value,
                        site_count(site, &metrics[METRIC_BLOCKED]));
            say_undecided(findings);
            conclude(findings, "idle", &metrics[METRIC_BLOCKED]);
        }
        return;
    }
}
