/* The text report's title, totals and table of processes. */
#include "analyzer/base/thresholds.h"
#include "analyzer/base/words.h"
#include "analyzer/figures/samples.h"
#include "analyzer/figures/sites.h"
#include "analyzer/memory/memory.h"
#include "analyzer/render/text/limit.h"
#include "analyzer/render/text/sections.h"

#include <inttypes.h>
#include <string.h>

static void print_tree_peak(const struct view *view, const struct printer *printer) {
    const struct process *run = memory_largest_run(view);
    if (!run)
        return;
    const struct tree_peak *peak = &run->tree_peak;
    printer_print(printer, STYLE_BOLD, "%s peaked at %s in RAM",
                  profile_count_runs(view->profile) > 1 ? "The largest run" : "Together they", BYTES_TEXT(peak->bytes));
    printer_print(printer, STYLE_DIM, " (peak-pss-bytes)");
    if (peak->most_bytes - peak->bytes > MAX(PERCENT_OF(peak->bytes, TREE_MISS_LEAST_PERCENT), MEMORY_LEAST_BYTES))
        printer_print(printer, STYLE_DIM, ", or up to %s for a moment", BYTES_TEXT(peak->most_bytes));
    fputc('\n', printer->out);
}

void text_title(struct view *view, const struct printer *printer) {
    const GPtrArray *processes = view->profile->processes;
    const struct process *first = processes->pdata[0];
    g_autofree char *command = words_shorten(*first->command ? first->command : first->program, printer->width);
    printer_print(printer, STYLE_BOLD, "%s", command);
    fputc('\n', printer->out);
    if (processes->len == 1) {
        printer_print(printer, STYLE_DIM, "pid %" PRId64 ", ran %s, %s", first->pid, TIME_TEXT(first->duration_ns),
                      process_ending_text(first));
    } else {
        size_t runs = profile_count_runs(view->profile);
        printer_print(printer, STYLE_DIM, "%s processes in %zu run%s", COUNT_TEXT(processes->len), runs,
                      words_plural((gint64)runs));
    }
    if (view->profile->uncut)
        printer_print(printer, STYLE_WARNING, "; only a stretch of it is shown");
    fputc('\n', printer->out);
    if (processes->len > 1)
        print_tree_peak(view, printer);
}

static void start_total(struct grid *grid, const char *title, enum unit unit, int64_t value) {
    grid_row(grid, STYLE_PLAIN);
    grid_text(grid, title);
    grid_text(grid, quantity_or_unknown(unit, value).text);
}

static void add_heap_totals(struct view *view, struct grid *grid, const int64_t *totals) {
    int64_t error_bytes = totals[METRIC_PEAK_BYTES] < 0 ? 0 : samples_peak_error_bytes(view);
    g_autofree char *margin = error_bytes ? g_strconcat("give or take ", BYTES_TEXT(error_bytes), NULL) : NULL;
    bool many = view->profile->processes->len > 1;
    start_total(grid, "heap peak", UNIT_BYTES, totals[METRIC_PEAK_BYTES]);
    grid_cell(grid, "%s%s%s", many ? "the largest of any process" : "", many && margin ? ", " : "", margin ?: "");
    start_total(grid, "allocated", UNIT_BYTES, totals[METRIC_ALLOC_BYTES]);
    grid_cell(grid, "in %s allocation%s, %s temporary", COUNT_TEXT(totals[METRIC_ALLOC_COUNT]),
              words_plural(totals[METRIC_ALLOC_COUNT]), COUNT_TEXT(totals[METRIC_TEMP_COUNT]));
    start_total(grid, "not freed", UNIT_BYTES, totals[METRIC_LIVE_BYTES]);
    if (totals[METRIC_LIVE_COUNT] >= 0)
        grid_cell(grid, "in %s block%s", COUNT_TEXT(totals[METRIC_LIVE_COUNT]),
                  words_plural(totals[METRIC_LIVE_COUNT]));
}

static int64_t count_cpu_samples(struct view *view) {
    int64_t count = 0;
    g_autoptr(GArray) samples = samples_of_view(view, &metrics[METRIC_CPU]);
    SAMPLES_EACH (samples, sample)
        count += sample->row->cpu.samples;
    return count;
}

static void add_events_left_out(const struct view *view, struct grid *grid) {
    static const enum metric_id usual[] = {METRIC_ALLOC_BYTES, METRIC_MAPPED_BYTES, METRIC_LOCK_WAIT, METRIC_BLOCKED};
    g_autoptr(GPtrArray) events = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(usual); i++)
        if (!profile_has_event(view->profile, metrics[usual[i]].event))
            g_ptr_array_add(events, (void *)metrics[usual[i]].event);
    if (!events->len)
        return;
    g_autofree char *list = words_list(events, events->len);
    grid_row(grid, STYLE_DIM);
    grid_text(grid, "not recorded");
    grid_text(grid, "");
    grid_cell(grid, "%s (LIBPROF_EVENTS)", list);
}

/* Under a total that is unknown, or too low, since some process could not measure it. */
static void add_gap(const struct view *view, struct grid *grid, const char *title, enum metric_id id, bool is_shown) {
    const struct process *first = metric_missed_in(&metrics[id], view->profile);
    if (!first)
        return;
    unsigned count = 0;
    PROCESSES_EACH (view->profile, process)
        count += metric_missed_because(&metrics[id], process) != NULL;
    grid_row(grid, STYLE_WARNING);
    grid_text(grid, is_shown ? "" : title);
    grid_text(grid, is_shown ? "or more" : "unknown");
    if (view->profile->processes->len == 1)
        grid_cell(grid, "not measured, because %s", metric_missed_because(&metrics[id], first));
    else
        grid_cell(grid, "not measured in %s of the %s processes", COUNT_TEXT(count),
                  COUNT_TEXT(view->profile->processes->len));
}

static const char *remark_on_totals(const struct view *view) {
    bool filtered = view_is_filtered(view);
    if (!profile_sample_bytes(view->profile))
        return filtered ? "of what passes the filters" : NULL;
    return filtered ? "of what passes the filters; heap figures are estimates" : "heap figures are estimates";
}

void text_totals(struct view *view, const struct printer *printer) {
    int64_t totals[METRICS];
    bool shown[METRICS];
    for (int i = 0; i < METRICS; i++) {
        totals[i] = view_can_show(view, &metrics[i]) ? samples_total(view, &metrics[i]) : -1;
        shown[i] = totals[i] > 0 ||
                   (metric_recorded(&metrics[i], view->profile) && !metric_missed_in(&metrics[i], view->profile));
    }
    printer_heading(printer, "Totals", remark_on_totals(view));
    struct grid *grid = grid_create("lrl");
    if (shown[METRIC_ALLOC_BYTES])
        add_heap_totals(view, grid, totals);
    add_gap(view, grid, "heap", METRIC_ALLOC_BYTES, shown[METRIC_ALLOC_BYTES]);
    if (shown[METRIC_LEAK_BYTES]) {
        start_total(grid, "leaked", UNIT_BYTES, totals[METRIC_LEAK_BYTES]);
        g_autoptr(GArray) leaks = samples_of_view(view, &metrics[METRIC_LEAK_BYTES]);
        int64_t direct_bytes = sites_direct_bytes(leaks), indirect_bytes = totals[METRIC_LEAK_BYTES] - direct_bytes;
        g_autofree char *split =
            g_strdup_printf(": %s direct, %s indirect", BYTES_TEXT(direct_bytes), BYTES_TEXT(indirect_bytes));
        grid_cell(grid, "in %s block%s%s", COUNT_TEXT(totals[METRIC_LEAK_COUNT]),
                  words_plural(totals[METRIC_LEAK_COUNT]), indirect_bytes ? split : "");
    }
    add_gap(view, grid, "leaked", METRIC_LEAK_BYTES, shown[METRIC_LEAK_BYTES]);
    if (shown[METRIC_MAPPED_BYTES] && totals[METRIC_MAPPED_BYTES])
        start_total(grid, "mapped", UNIT_BYTES, totals[METRIC_MAPPED_BYTES]);
    if (shown[METRIC_BLOCKED]) {
        int64_t idle_total_ns = 0;
        g_autoptr(GArray) idle = samples_of_idleness(view, true);
        SAMPLES_EACH (idle, sample)
            idle_total_ns += sample->value;
        start_total(grid, "blocked", UNIT_NS, totals[METRIC_BLOCKED]);
        if (idle_total_ns)
            grid_cell(grid, "of which %s idle", TIME_TEXT(idle_total_ns));
    }
    if (shown[METRIC_LOCK_WAIT]) {
        start_total(grid, "lock waits", UNIT_NS, totals[METRIC_LOCK_WAIT]);
        if (totals[METRIC_LOCK_WAIT_COUNT])
            grid_cell(grid, "in %s wait%s", COUNT_TEXT(totals[METRIC_LOCK_WAIT_COUNT]),
                      words_plural(totals[METRIC_LOCK_WAIT_COUNT]));
    }
    if (shown[METRIC_CPU]) {
        start_total(grid, "on a CPU", UNIT_NS, totals[METRIC_CPU]);
        int64_t samples = count_cpu_samples(view);
        grid_cell(grid, "an estimate from %s sample%s", COUNT_TEXT(samples), words_plural(samples));
    }
    add_events_left_out(view, grid);
    grid_finish(grid, printer);
}

static void add_process_total(struct view *view, struct grid *grid, const struct process *process,
                              const struct metric *metric) {
    int64_t total = samples_process_known(view, process, metric) ? samples_process_total(view, process, metric) : -1;
    grid_text(grid, quantity_or_unknown(metric->unit, total).text);
}

/* Without the program's folder, which would crowd out its name. */
static const char *brief_command(const struct process *process) {
    const char *slash = memrchr(process->command, '/', strcspn(process->command, " "));
    if (!*process->command)
        return process->program;
    return slash && *process->command != '\'' ? slash + 1 : process->command;
}

void text_processes(struct view *view, const struct printer *printer) {
    static const char *const titles[] = {"pid",  "parent",    "ran",     "own",    "shared",
                                         "peak", "allocated", "blocked", "ending", "command"};
    unsigned count = view->profile->processes->len, limit = text_limit(view, 10);
    if (count < 2)
        return;
    g_autoptr(GPtrArray) lines = g_ptr_array_new();
    bool has_sharing = false;
    PROCESSES_EACH (view->profile, process) {
        g_ptr_array_add(lines, (void *)process);
        has_sharing |= process->sharing.is_known && !view->profile->uncut;
    }
    g_autofree char *remark = count > limit ? g_strdup_printf("the %u largest of %s", limit, COUNT_TEXT(count)) : NULL;
    if (remark)
        g_ptr_array_sort(lines, memory_compare_processes);
    printer_heading(printer, "Processes", remark);
    struct grid *grid = grid_create("rrrrrrrrlL");
    grid_header(grid, titles);
    for (unsigned i = 0; i < MIN(count, limit); i++) {
        const struct process *process = lines->pdata[i];
        grid_row(grid, STYLE_PLAIN);
        grid_cell(grid, "%" PRId64, process->pid);
        grid_cell(grid, "%" PRId64, process->ppid);
        grid_text(grid, TIME_TEXT(process->duration_ns));
        const struct tree_share *sharing = &process->sharing;
        grid_text(grid,
                  has_sharing ? quantity_or_unknown(UNIT_BYTES, sharing->is_known ? sharing->own_bytes : -1).text : "");
        grid_text(grid, has_sharing
                            ? quantity_or_unknown(UNIT_BYTES, sharing->is_known ? sharing->shared_bytes : -1).text
                            : "");
        add_process_total(view, grid, process, &metrics[METRIC_PEAK_BYTES]);
        add_process_total(view, grid, process, &metrics[METRIC_ALLOC_BYTES]);
        add_process_total(view, grid, process, &metrics[METRIC_BLOCKED]);
        grid_text(grid, process_ending_text(process));
        grid_cell(grid, "%s%s", *process->forked_from ? "(fork) " : "", brief_command(process));
    }
    grid_finish(grid, printer);
}
