/* Time outside wrapped calls: on a CPU, or off it for no recorded reason. */
#include "analyzer/figures/samples.h"
#include "analyzer/figures/threads.h"
#include "analyzer/findings/rules.h"

void findings_add_cpu(struct view *view, GArray *list) {
    struct finding finding = {FINDING_CPU, &metrics[METRIC_CPU],
                              .cpu.cpu_ns = samples_total(view, &metrics[METRIC_CPU])};
    if (!profile_time_matters(view->profile, finding.cpu.cpu_ns, CPU_LEAST_PER_MILLE_OF_RUN))
        return;
    finding.cpu.top = finding_blame_top_site(&finding, view);
    g_array_append_val(list, finding);
}

static void blame_sampled_sleep(struct finding *finding, struct view *view, const struct thread *thread) {
    g_autoptr(GArray) all = samples_of_process(view, thread->process, &metrics[METRIC_WALL]);
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    SAMPLES_EACH (all, sample)
        if (sample->thread == thread && process_is_sampled_sleep(thread->process, sample->row))
            g_array_append_vals(samples, sample, 1);
    g_autoptr(GPtrArray) sites = sites_rank(view, samples);
    if (!sites->len)
        return;
    const struct site *top = sites->pdata[0];
    int32_t stack = site_heaviest(top)->stack;
    finding->unexplained.top = (struct site_share){top->location, NULL, top->value, sites_total(sites)};
    finding->unexplained.call = process_wrapped_call(thread->process, stack);
    finding_blame(finding, view, thread, stack);
    /* Such calls are mostly made deep in a stripped runtime. */
    const struct location *named = view_named_site(view, thread->process, stack);
    if (named->function != top->location->function) {
        finding->unexplained.top.caller = named;
        finding->function = view_function_label(view, named->function);
    }
}

void findings_add_unexplained(struct view *view, GArray *list) {
    g_autoptr(GArray) threads = threads_summarise(view);
    const struct thread_summary *worst = NULL;
    ARRAY_EACH (const struct thread_summary, threads, summary)
        if (summary->cpu_ns >= 0 && summary->runqueue_ns >= 0 && process_has_every_wait(summary->thread->process) &&
            (!worst || summary->unexplained_ns > worst->unexplained_ns))
            worst = summary;
    if (!worst || worst->unexplained_ns < UNEXPLAINED_LEAST_NS ||
        !profile_time_matters(view->profile, worst->unexplained_ns, UNEXPLAINED_LEAST_PER_MILLE_OF_RUN))
        return;
    bool has_wall = process_has_event(worst->thread->process, "wall");
    struct finding finding = {FINDING_UNEXPLAINED, has_wall ? &metrics[METRIC_WALL] : NULL, worst->thread->process,
                              .unexplained = {worst->thread, worst->unexplained_ns, .needs_wall_event = !has_wall}};
    if (has_wall)
        blame_sampled_sleep(&finding, view, worst->thread);
    g_array_append_val(list, finding);
}
