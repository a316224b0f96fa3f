/* Findings about requests for memory that were refused. preload/heap/failures.h says what is recorded. */
#include "analyzer/figures/samples.h"
#include "analyzer/findings/rules.h"

static const struct metric failures = {.event = "heap",
                                       .sources = {{TABLE_FAILURES, offsetof(struct row, failures.count), false}}};

/* How surely a row shows that memory ran out. A runtime that probes does so tentatively, or tries again. */
enum evidence { EVIDENCE_NONE, EVIDENCE_WEAK, EVIDENCE_STRONG };

static enum evidence weigh(const struct process *process, const struct row *row) {
    bool is_tentative = row->failures.tentative >= row->failures.count;
    bool was_retried = row->failures.retried >= row->failures.count;
    if (process->from_ns > row->failures.time_ns ||
        (process->to_ns < process->duration_ns && process->to_ns < row->failures.time_ns))
        return EVIDENCE_NONE;
    if (!is_tentative && !was_retried)
        return EVIDENCE_STRONG;
    return process_has_failed(process) && !(is_tentative && was_retried) ? EVIDENCE_WEAK : EVIDENCE_NONE;
}

/* Weak evidence counts only where a process has no better: it may be the allocator's part in a call that failed. */
static void add_process(struct view *view, const struct process *process, GArray *kept) {
    g_autoptr(GArray) samples = samples_of_process(view, process, &failures);
    enum evidence best = EVIDENCE_WEAK;
    SAMPLES_EACH (samples, sample)
        best = MAX(best, weigh(process, sample->row));
    SAMPLES_EACH (samples, sample)
        if (weigh(process, sample->row) == best)
            g_array_append_vals(kept, sample, 1);
}

static int compare_times(const void *left, const void *right) {
    const struct sample *a = left, *b = right;
    return quantity_descending(process_clock_ns(a->thread->process, a->row->failures.time_ns),
                               process_clock_ns(b->thread->process, b->row->failures.time_ns));
}

GArray *findings_of_failures(struct view *view) {
    g_autoptr(GArray) samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    PROCESSES_EACH (view->profile, process)
        add_process(view, process, samples);
    g_array_sort(samples, compare_times);
    GArray *list = findings_create();
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    SAMPLES_EACH (samples, sample) {
        const struct process *process = sample->thread->process;
        if (list->len == MOST_OF_A_KIND)
            break;
        if (!g_hash_table_add(places, (void *)view_place(view, view_site(view, process, sample->stack))))
            continue;
        const struct metric *peak = &metrics[METRIC_PEAK_BYTES];
        struct finding finding = {FINDING_OUT_OF_MEMORY, samples_total(view, peak) ? peak : NULL, process,
                                  .out_of_memory = {sample->stack, sample->row->failures.bytes,
                                                    sample->row->failures.held_bytes, sample->value}};
        finding_blame(&finding, view, sample->thread, sample->stack);
        g_array_append_val(list, finding);
    }
    return list;
}
