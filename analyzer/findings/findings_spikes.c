/* Single waits that took far longer than is usual at their site. */
#include "analyzer/figures/locks.h"
#include "analyzer/findings/rules.h"

enum { MOST_SPIKES = 2 };

/* One stall holds many threads up, and is reported once. */
static bool is_repeat(const GArray *spikes, const struct slice *slice) {
    ARRAY_EACH (const struct finding, spikes, finding) {
        const struct slice *other = finding->spike.wait.slice;
        if (other->thread->process == slice->thread->process &&
            (other->stack == slice->stack ||
             (other->start_ns < slice_end_ns(slice) && slice->start_ns < slice_end_ns(other))))
            return true;
    }
    return false;
}

static struct finding make_spike(struct view *view, const struct slow_wait *wait) {
    const struct slice *slice = wait->slice;
    const struct process *process = slice->thread->process;
    struct finding finding = {
        FINDING_SPIKE, .process = process,
        .spike = {*wait, kind_is_lock(slice->kind) ? locks_name(view, process, slice->lock) : NULL}};
    /* If only the graph knows its cause, it ranks below the finding on that cause, which has the culprit. */
    bool is_symptom = !wait->cause.thread && graph_find(graph_of(view), slice->thread, slice->stack)->edges->len;
    if (wait->cause.thread && wait->cause.time_ns >= PERCENT_OF(slice->duration_ns, SPIKE_CULPRIT_PERCENT))
        finding_blame(&finding, view, wait->cause.thread, wait->cause.stack);
    else if (!is_symptom && !kind_is_lock(slice->kind) && !kind_has_waker(slice->kind))
        finding_blame(&finding, view, slice->thread, slice->stack);
    bool is_large = slice->duration_ns >= MAX(SPIKE_LARGE_NS, PERCENT_OF(wait->site_ns, SPIKE_LARGE_PERCENT_OF_SITE));
    double weight = is_symptom ? 1.0 / SPIKE_WEIGHT_TIMES : SPIKE_WEIGHT_TIMES;
    finding.saving_ns = is_large ? graph_whole_ns((double)slice->duration_ns * weight) : 1;
    return finding;
}

void findings_add_spikes(struct view *view, GArray *list) {
    g_autoptr(GArray) slowest = slices_slowest(view);
    g_autoptr(GArray) spikes = findings_create();
    ARRAY_EACH (const struct slow_wait, slowest, wait) {
        if (!slices_is_spike(wait) || spikes->len == MOST_SPIKES || is_repeat(spikes, wait->slice))
            continue;
        struct finding finding = make_spike(view, wait);
        g_array_append_val(spikes, finding);
    }
    g_array_append_vals(list, spikes->data, spikes->len);
}
