/* Findings about single slow waits, and about time that no wrapper saw. */
#include "analyzer/causes/graph.h"
#include "analyzer/figures/locks.h"
#include "analyzer/figures/samples.h"
#include "analyzer/figures/sites.h"
#include "analyzer/figures/slices.h"
#include "analyzer/figures/threads.h"
#include "analyzer/findings/findings_draft.h"

/* One request feels all of a spike, so it ranks above as much time in small waits. */
enum { SPIKE_WEIGHT = 3 };
enum { LARGE_SPIKE_NS = 100000000, SITE_PER_LARGE_SPIKE = 20, LEAST_UNEXPLAINED_NS = 100000000 };

static void say_spike(struct findings *findings, const struct slow_wait *wait) {
    struct view *view = findings->view;
    const struct slice *slice = wait->slice;
    const struct process *process = slice->thread->process;
    SAY(findings, "At %s, %s waited %s %s %s, where a wait usually takes %s", MOMENT_TEXT(slices_start_ns(slice)),
        view_place(view, view_site(view, process, slice->stack)), TIME_TEXT(slice->duration_ns),
        kind_is_lock(slice->kind) ? "for" : "in",
        kind_is_lock(slice->kind) ? locks_name(view, process, slice->lock) : slices_call(slice),
        TIME_TEXT(wait->usual_ns));
    const char *cause = slices_cause_text(view, slice, &wait->cause);
    if (cause)
        SAY(findings, "; %s of it while %s", SHARE_TEXT(wait->cause.time_ns, slice->duration_ns), cause);
    if (cause && wait->cause.time_ns >= slice->duration_ns / 2)
        accuse(findings, wait->cause.thread, wait->cause.stack);
    else if (!kind_is_lock(slice->kind) && !kind_has_waker(slice->kind))
        accuse(findings, slice->thread, slice->stack);
}

/* One stall holds many threads up, and is told once. */
static bool is_told(const GPtrArray *told, const struct slice *slice) {
    for (unsigned i = 0; i < told->len; i++) {
        const struct slice *other = told->pdata[i];
        if (other->thread->process == slice->thread->process &&
            (other->stack == slice->stack ||
             (other->start_ns < slice_end_ns(slice) && slice->start_ns < slice_end_ns(other))))
            return true;
    }
    return false;
}

void findings_add_spikes(struct findings *findings) {
    g_autoptr(GArray) slowest = slices_slowest(findings->view);
    g_autoptr(GPtrArray) told = g_ptr_array_new();
    ARRAY_EACH (const struct slow_wait, slowest, wait) {
        int64_t duration_ns = wait->slice->duration_ns;
        if (!slices_is_spike(wait) || told->len == 2 || is_told(told, wait->slice))
            continue;
        g_ptr_array_add(told, (void *)wait->slice);
        say_spike(findings, wait);
        bool is_large = duration_ns >= LARGE_SPIKE_NS && duration_ns >= wait->site_ns / SITE_PER_LARGE_SPIKE;
        /* One whose chain goes on is told after the finding on where that ends. */
        const struct node *node = graph_find(graph_of(findings->view), wait->slice->thread, wait->slice->stack);
        double weight = node->edges->len && !wait->cause.thread ? 1.0 / SPIKE_WEIGHT : SPIKE_WEIGHT;
        if (node->edges->len && !wait->cause.thread)
            findings->function = findings->thread = NULL;
        findings->saving_ns = is_large ? graph_whole_ns((double)duration_ns * weight) : 1;
        conclude(findings, "spike", NULL);
    }
}

static void say_where(struct findings *findings, const struct thread *thread) {
    g_autoptr(GArray) all = samples_of_process(findings->view, thread->process, &metrics[METRIC_WALL]);
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    SAMPLES_EACH (all, sample)
        if (sample->thread == thread && process_is_sampled_sleep(thread->process, sample->row))
            g_array_append_vals(samples, sample, 1);
    g_autoptr(GPtrArray) sites = sites_rank(findings->view, samples);
    if (!sites->len)
        return;
    const struct site *top = sites->pdata[0];
    SAY(findings, "; %s of it in %s, in %s", SHARE_TEXT(top->value, sites_total(sites)),
        process_wrapped_call(thread->process, site_heaviest(top)->stack) ?: "the kernel", top->place);
    accuse(findings, thread, site_heaviest(top)->stack);
    /* Such calls are mostly made deep in a stripped runtime. */
    const struct location *named = view_named_site(findings->view, thread->process, site_heaviest(top)->stack);
    if (named->function != top->location->function) {
        SAY(findings, ", under %s", view_place(findings->view, named));
        findings->function = view_function_label(findings->view, named->function);
    }
}

void findings_add_unwrapped(struct findings *findings) {
    g_autoptr(GArray) threads = threads_summarise(findings->view);
    const struct thread_summary *worst = NULL;
    ARRAY_EACH (const struct thread_summary, threads, summary)
        if (summary->cpu_ns >= 0 && summary->runqueue_ns >= 0 && process_has_every_wait(summary->thread->process) &&
            (!worst || summary->unexplained_ns > worst->unexplained_ns))
            worst = summary;
    if (!worst || worst->unexplained_ns < LEAST_UNEXPLAINED_NS ||
        !profile_time_matters(findings->view->profile, worst->unexplained_ns, 250))
        return;
    SAY(findings, "Thread %s was off the CPU for %s outside any call that libprof sees",
        view_role_label(findings->view, worst->thread), TIME_TEXT(worst->unexplained_ns));
    bool has_wall = process_has_event(worst->thread->process, "wall");
    if (has_wall)
        say_where(findings, worst->thread);
    else
        SAY(findings, ", as in a page fault or a raw system call; analyzer run --for latency -- COMMAND shows where");
    conclude(findings, "unexplained", has_wall ? &metrics[METRIC_WALL] : NULL);
}
