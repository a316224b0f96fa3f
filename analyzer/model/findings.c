#include "analyzer/model/findings.h"

#include "analyzer/base/words.h"
#include "analyzer/model/findings_draft.h"
#include "analyzer/model/idle.h"
#include "analyzer/model/locks.h"
#include "analyzer/model/memory.h"
#include "analyzer/model/sites.h"
#include "analyzer/model/slices.h"

#include <inttypes.h>

enum {
    LEAST_PEAK_BYTES = 1 << 20,
    LEAST_CHURN = 100000,
};

static bool matters(const struct findings *findings, int64_t wait_ns, int least_percent) {
    return profile_time_matters(findings->view->profile, wait_ns, least_percent * 10);
}

static void accuse_site(struct findings *findings, const struct site *site) {
    accuse(findings, site_heaviest(site)->thread, site_heaviest(site)->stack);
}

/* "backend_handler slept in flush_work (blocky.c:31)" */
static void say_deed(struct findings *findings, const struct site *site, const char *deed, const char *preposition) {
    const char *actor = site_actor(findings->view, site);
    const struct thread *thread = site_heaviest(site)->thread;
    if (actor == view_brief_name(findings->view, site->location->function) || thread == &thread->process->nobody)
        SAY(findings, "%s %s", site->place, deed);
    else
        SAY(findings, "%s %s %s %s", actor, deed, preposition, site->place);
}

static void say_holder(struct findings *findings, const struct site *holder) {
    const struct thread *thread = site_heaviest(holder)->thread;
    if (holder->kind == KIND_HAND_OFF) {
        SAY(findings, "while the lock passed from one thread to the next");
    } else if (thread == &thread->process->nobody && holder->location->function->kind == FUNCTION_MARKER) {
        SAY(findings, "has no known holder");
    } else if (holder->location->function->kind == FUNCTION_MARKER) {
        SAY(findings, "while thread %s held it and ran", view_thread_label(findings->view, thread));
    } else {
        SAY(findings, "while ");
        if (holder->kind == KIND_RUNNING)
            say_deed(findings, holder, "held it and ran", "up to the unlock in");
        else
            say_deed(findings, holder, kinds[holder->kind].past, "in");
    }
}

static void find_locks(struct findings *findings) {
    g_autoptr(GPtrArray) locks = locks_summarise(findings->view, true);
    for (unsigned i = 0; i < MIN(locks->len, MAX_OF_A_KIND); i++) {
        const struct lock_summary *lock = locks->pdata[i];
        if (!matters(findings, lock->wait_ns, 1))
            break;
        if (findings->view->profile->is_cut && g_str_equal(lock->origin, "other"))
            continue;
        SAY(findings, "%s: threads waited %s", lock->name, TIME_TEXT(lock->wait_ns));
        g_autoptr(GPtrArray) holders = sites_rank(findings->view, lock->holders);
        int64_t blame_ns = sites_total(holders), told_ns = 0;
        for (unsigned j = 0; j < MIN(holders->len, 2) && told_ns <= blame_ns / 3 * 2; j++) {
            const struct site *holder = holders->pdata[j];
            SAY(findings, "; %s%s ", SHARE_TEXT(holder->value, blame_ns), j ? "" : " of it");
            say_holder(findings, holder);
            g_ptr_array_add(findings->explained, (void *)holder->place);
            told_ns += holder->value;
        }
        if (holders->len)
            accuse_site(findings, holders->pdata[0]);
        conclude(findings, "lock", &metrics[METRIC_LOCK_BLAME]);
    }
}

static void say_stall(struct findings *findings, const struct site *site) {
    int64_t count = site_count(site, &metrics[METRIC_BLOCKED]);
    const struct sample *heaviest = site_heaviest(site);
    SAY(findings, "%s: threads were blocked %s in %s (%s wait%s)", site->place, TIME_TEXT(site->value),
        view_wrapped_call(heaviest->thread->process, heaviest->stack) ?: kinds[site->kind].name, COUNT_TEXT(count),
        words_plural(count));
    accuse_site(findings, site);
    g_autoptr(GPtrArray) wakers = site_wakers(findings->view, site);
    const struct site *waker = wakers->len ? wakers->pdata[0] : NULL;
    if (waker && waker->location->function->kind != FUNCTION_MARKER) {
        SAY(findings, "; %s of it until ", SHARE_TEXT(waker->value, site->value));
        say_deed(findings, waker, "woke them", "from");
        accuse_site(findings, waker);
    }
}

static void find_stalls(struct findings *findings) {
    g_autoptr(GArray) samples = idle_samples(findings->view, false);
    g_autoptr(GPtrArray) sites = sites_rank(findings->view, samples);
    for (unsigned i = 0, told = 0; i < sites->len && told < 2; i++) {
        const struct site *site = sites->pdata[i];
        if (!matters(findings, site->value, 5))
            break;
        if (kind_is_lock(site->kind) || site->location->function->kind == FUNCTION_MARKER ||
            g_ptr_array_find(findings->explained, site->place, NULL))
            continue;
        say_stall(findings, site);
        conclude(findings, "stall", &metrics[kind_has_waker(site->kind) ? METRIC_WAKE_BLAME : METRIC_BLOCKED]);
        told++;
    }
}

/* A wait for a thread or a child that is in the profile has its explanation there. */
static bool is_explained_elsewhere(const struct profile *profile, const struct site *site) {
    return site->kind == KIND_JOIN || (site->kind == KIND_CHILD && profile->processes->len > 1);
}

/* With no stall to tell of, a program that hardly ran was slow because of what looks idle. */
static void find_idleness(struct findings *findings) {
    g_autoptr(GArray) samples = idle_samples(findings->view, true);
    g_autoptr(GPtrArray) sites = sites_rank(findings->view, samples);
    for (unsigned i = 0; i < sites->len; i++) {
        const struct site *site = sites->pdata[i];
        if (is_explained_elsewhere(findings->view->profile, site))
            continue;
        int64_t cpu_ns = 0;
        THREADS_EACH (site_heaviest(site)->thread->process, thread)
            cpu_ns = quantity_add(cpu_ns, MAX(thread->cpu_ns, 0));
        if (matters(findings, site->value, 25) && cpu_ns < process_span_ns(site_heaviest(site)->thread->process) / 2) {
            say_stall(findings, site);
            SAY(findings, "; this is ranked as idle");
            conclude(findings, "idle", &metrics[METRIC_BLOCKED]);
        }
        return;
    }
}

/* Ends a sentence with the top site of a metric that has data. */
static void conclude_with_site(struct findings *findings, const char *kind, enum metric_id metric, const char *link) {
    g_autoptr(GPtrArray) sites = sites_of_metric(findings->view, &metrics[metric]);
    const struct site *top = sites->pdata[0];
    SAY(findings, "; %s %s %s", SHARE_TEXT(top->value, sites_total(sites)), link, top->place);
    if (top->location->function->kind == FUNCTION_UNNAMED) {
        g_autoptr(CallTree) callers = site_callers(findings->view, top, 1);
        const struct call_node *caller = callers->root.first_child;
        if (caller && caller->location->function->kind == FUNCTION_NAMED && caller->total > top->value / 2)
            SAY(findings, ", mostly under %s", view_place(findings->view, caller->location));
    }
    accuse_site(findings, top);
    conclude(findings, kind, &metrics[metric]);
}

/* Where mappings outweigh the heap, its peak alone would mislead. */
static void find_mappings(struct findings *findings) {
    g_autoptr(GPtrArray) processes = memory_processes(findings->view->profile);
    const struct point *peak = processes->len ? memory_joint_peak(processes->pdata[0]) : NULL;
    if (!peak || peak->mapped_bytes <= MAX(peak->heap_bytes, LEAST_PEAK_BYTES - 1) || view_is_filtered(findings->view))
        return;
    SAY(findings, "Heap and mappings together peaked at %s", BYTES_TEXT(memory_total_bytes(peak)));
    g_autoptr(GPtrArray) layers = memory_layers(findings->view, processes->pdata[0], peak);
    const struct layer *top = layers->len ? layers->pdata[0] : NULL;
    if (top)
        SAY(findings, "; %s of it was %s in %s",
            SHARE_TEXT(MIN(top->largest_bytes, memory_total_bytes(peak)), memory_total_bytes(peak)),
            top->mapped ? "mapped" : "allocated", top->place);
    conclude(findings, "mapped", NULL);
}

static void find_costs(struct findings *findings) {
    int64_t totals[METRICS];
    for (int i = 0; i < METRICS; i++)
        totals[i] = view_total(findings->view, &metrics[i]);
    if (totals[METRIC_LEAK_BYTES]) {
        SAY(findings, "%s leaked in %s block%s", BYTES_TEXT(totals[METRIC_LEAK_BYTES]),
            COUNT_TEXT(totals[METRIC_LEAK_COUNT]), words_plural(totals[METRIC_LEAK_COUNT]));
        conclude_with_site(findings, "leak", METRIC_LEAK_BYTES, "of it was allocated in");
    }
    find_mappings(findings);
    if (totals[METRIC_PEAK_BYTES] >= (findings->list->len ? LEAST_PEAK_BYTES : 1)) {
        SAY(findings, "The %sheap peaked at %s", findings->view->profile->processes->len > 1 ? "largest " : "",
            BYTES_TEXT(totals[METRIC_PEAK_BYTES]));
        conclude_with_site(findings, "peak", METRIC_PEAK_BYTES, "of it was allocated in");
    }
    if (totals[METRIC_TEMP_COUNT] >= MAX(LEAST_CHURN, totals[METRIC_ALLOC_COUNT] / 4)) {
        SAY(findings, "%s of the %s allocations were freed again at once",
            SHARE_TEXT(totals[METRIC_TEMP_COUNT], totals[METRIC_ALLOC_COUNT]), COUNT_TEXT(totals[METRIC_ALLOC_COUNT]));
        conclude_with_site(findings, "churn", METRIC_TEMP_COUNT, "of those came from");
    }
    if (matters(findings, totals[METRIC_CPU], 5)) {
        SAY(findings, "Threads ran on a CPU for %s", TIME_TEXT(totals[METRIC_CPU]));
        conclude_with_site(findings, "cpu", METRIC_CPU, "of it in");
    }
}

GArray *findings_collect(struct view *view) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(GPtrArray) explained = g_ptr_array_new();
    struct findings findings = {view, g_array_new(FALSE, FALSE, sizeof(struct finding)), text, .explained = explained};
    g_autoptr(GArray) slowest = slices_slowest(view);
    findings_add_hangs(&findings);
    findings_add_spikes(&findings, slowest, true);
    find_locks(&findings);
    find_stalls(&findings);
    findings_add_spikes(&findings, slowest, false);
    if (!findings.list->len)
        find_idleness(&findings);
    findings_add_unwrapped(&findings);
    find_costs(&findings);
    return findings.list;
}
