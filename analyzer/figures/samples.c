#include "analyzer/figures/samples.h"

#include "analyzer/causes/lock_blame.h"
#include "analyzer/causes/lock_waits.h"
#include "analyzer/figures/idleness.h"
#include "analyzer/view/suppressions.h"

static struct rows rows_of(struct view *view, const struct process *process, const struct metric_source *source) {
    if (source->locks_only)
        return lock_waits_of(view, process);
    if (source->table == TABLE_CYCLES)
        return suppressions_lock_cycles(view, process).rows;
    return source->table == TABLE_HOLDERS ? lock_blame_of(view, process) : process->tables[source->table];
}

/* Returns the total. `samples` may be NULL. */
static int64_t collect(struct view *view, const struct process *process, const struct metric *metric, GArray *samples) {
    int64_t total = 0;
    if (!view_can_show_of(view, process, metric))
        return 0;
    for (size_t i = 0; i < G_N_ELEMENTS(metric->sources) && metric->sources[i].offset; i++) {
        const struct metric_source *source = &metric->sources[i];
        const struct rows rows = rows_of(view, process, source);
        for (size_t at = 0; at < rows.count; at++) {
            const struct row *row = &rows.rows[at];
            struct sample sample = {process_thread(process, row->thread), row,
                                    metric->at_root && row->other_stack != NONE ? row->other_stack : row->stack,
                                    G_STRUCT_MEMBER(int64_t, row, source->offset)};
            if (!sample.value || !view_keeps_thread(view, sample.thread) ||
                !view_keeps_stack(view, process, sample.stack) ||
                ((source->table == TABLE_LEAKS || source->table == TABLE_LOST_MAPPINGS) &&
                 suppressions_hide(view, row)))
                continue;
            total = quantity_add(total, sample.value);
            if (samples)
                g_array_append_val(samples, sample);
        }
    }
    return total;
}

static int64_t collect_all(struct view *view, const struct metric *metric, GArray *samples) {
    const struct process *largest = NULL;
    int64_t total = 0, most = 0;
    if (!view_can_show(view, metric))
        return 0;
    PROCESSES_EACH (view->profile, process) {
        int64_t own = collect(view, process, metric, metric->largest_process ? NULL : samples);
        total = quantity_add(total, own);
        if (own > most) {
            most = own;
            largest = process;
        }
    }
    return metric->largest_process && largest ? collect(view, largest, metric, samples) : total;
}

GArray *samples_of_view(struct view *view, const struct metric *metric) {
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    collect_all(view, metric, samples);
    return samples;
}

GArray *samples_of_process(struct view *view, const struct process *process, const struct metric *metric) {
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    collect(view, process, metric, samples);
    return samples;
}

int64_t samples_total(struct view *view, const struct metric *metric) {
    return collect_all(view, metric, NULL);
}

int64_t samples_process_total(struct view *view, const struct process *process, const struct metric *metric) {
    return collect(view, process, metric, NULL);
}

/* Lock waits are blocked time even without the event of that. */
bool samples_process_known(struct view *view, const struct process *process, const struct metric *metric) {
    return view_can_show_of(view, process, metric) &&
           (metric_recorded_by(metric, process) ||
            (metric != &metrics[METRIC_WALL] && samples_process_total(view, process, metric)));
}

bool samples_known(struct view *view, const struct metric *metric) {
    if (metric_missed_in(metric, view->profile) && !samples_total(view, metric))
        return false;
    PROCESSES_EACH (view->profile, process)
        if (samples_process_known(view, process, metric))
            return view_can_show(view, metric);
    return false;
}

int64_t samples_peak_error_bytes(struct view *view) {
    const struct metric *peak = &metrics[METRIC_PEAK_BYTES];
    int64_t peak_bytes = samples_total(view, peak), error_bytes = 0;
    /* A smaller process matters when its error reaches past the largest one's peak. */
    PROCESSES_EACH (view->profile, process)
        error_bytes =
            MAX(error_bytes, process->peak_error_bytes - (peak_bytes - samples_process_total(view, process, peak)));
    return error_bytes;
}

GArray *samples_of_idleness(struct view *view, bool idle) {
    g_autoptr(GArray) blocked = samples_of_view(view, &metrics[METRIC_BLOCKED]);
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    SAMPLES_EACH (blocked, sample) {
        struct sample part = *sample;
        int64_t idle_part_ns = idleness_ns(view, sample->thread->process, sample->row);
        part.value = idle ? idle_part_ns : sample->value - idle_part_ns;
        if (part.value)
            g_array_append_val(samples, part);
    }
    return samples;
}

GArray *samples_of_lock_stalls(struct view *view) {
    g_autoptr(GArray) stalls = samples_of_idleness(view, false);
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    SAMPLES_EACH (stalls, sample)
        if (lock_waits_classify(view, sample->thread->process, sample->row).lock_class >= LOCK_CLASS_INFERRED)
            g_array_append_vals(samples, sample, 1);
    return samples;
}
