/* The text report: which sections it has, and the sentences around them. */
#include "analyzer/base/words.h"
#include "analyzer/coverage/warnings.h"
#include "analyzer/figures/samples.h"
#include "analyzer/figures/sites.h"
#include "analyzer/findings/findings.h"
#include "analyzer/render/formats.h"
#include "analyzer/render/text/sections.h"
#include "analyzer/wording/wording.h"

#include <string.h>

static void print_findings(struct view *view, const GArray *findings, const struct printer *printer) {
    if (findings->len)
        printer_heading(printer, "Findings", NULL);
    for (unsigned i = 0; i < findings->len; i++)
        printer_sentence(printer, i ? STYLE_PLAIN : STYLE_FINDING,
                         wording_of_finding(view, &g_array_index(findings, struct finding, i)));
}

static int64_t total_of(struct view *view, enum metric_id metric) {
    return samples_total(view, &metrics[metric]);
}

/* What was live at the peak and what is live now can have the same size and yet different sites. */
static bool repeats_peak(struct view *view) {
    g_autoptr(GPtrArray) peak = sites_of_metric(view, &metrics[METRIC_PEAK_BYTES]);
    g_autoptr(GPtrArray) live = sites_of_metric(view, &metrics[METRIC_LIVE_BYTES]);
    if (!peak->len || !live->len)
        return false;
    const struct site *then = peak->pdata[0], *now = live->pdata[0];
    return then->place == now->place && ABS(sites_total(peak) - sites_total(live)) <= sites_total(peak) / 20;
}

static bool has_finding(const GArray *findings, enum finding_kind kind) {
    ARRAY_EACH (const struct finding, findings, finding)
        if (finding->kind == kind)
            return true;
    return false;
}

/* A list that would repeat the one before it is left out, and so are the lesser ones if time is the trouble. */
static void print_memory(struct view *view, const GArray *findings, const struct printer *printer) {
    int64_t peak_bytes = total_of(view, METRIC_PEAK_BYTES), live_bytes = total_of(view, METRIC_LIVE_BYTES);
    text_sites(view, printer, &metrics[METRIC_LEAK_ROOT_BYTES]);
    text_leak_cycles(view, printer);
    text_retainers(view, printer);
    if (has_finding(findings, FINDING_COPY_ON_WRITE))
        text_sites(view, printer, &metrics[METRIC_COPY_ON_WRITE_BYTES]);
    text_sites(view, printer, &metrics[METRIC_PEAK_BYTES]);
    const struct finding *first = findings->len ? &g_array_index(findings, struct finding, 0) : NULL;
    if (first && (!first->metric || first->metric->unit == UNIT_NS))
        return;
    if (live_bytes >= peak_bytes / 100 && !total_of(view, METRIC_LEAK_BYTES)) {
        if (repeats_peak(view))
            printer_heading(printer, metrics[METRIC_LIVE_BYTES].title, "--metric live-bytes; much as at the peak");
        else
            text_sites(view, printer, &metrics[METRIC_LIVE_BYTES]);
    }
    if (total_of(view, METRIC_ALLOC_BYTES) - peak_bytes > peak_bytes / 4)
        text_sites(view, printer, &metrics[METRIC_ALLOC_BYTES]);
    if (total_of(view, METRIC_MAPPED_BYTES) >= peak_bytes / 10)
        text_sites(view, printer, &metrics[METRIC_MAPPED_BYTES]);
    if (has_finding(findings, FINDING_FRAGMENTATION))
        text_sites(view, printer, &metrics[METRIC_PINNED_BYTES]);
}

static void print_time(struct view *view, const struct printer *printer) {
    text_threads(view, printer);
    text_waiting_threads(view, printer);
    text_last_waits(view, printer);
    text_locks(view, printer);
    text_sites(view, printer, &metrics[METRIC_BLOCKED]);
    text_slowest_waits(view, printer);
    text_sites(view, printer, &metrics[profile_has_event(view->profile, "wall") ? METRIC_WALL : METRIC_CPU]);
}

static void print_overview(struct view *view, const GArray *findings, const struct printer *printer) {
    bool is_for_memory = profile_question(view->profile) == QUESTION_MEMORY;
    text_totals(view, printer);
    text_processes(view, printer);
    if (!is_for_memory)
        print_time(view, printer);
    print_memory(view, findings, printer);
    text_memory(view, printer);
    text_sites(view, printer, &metrics[METRIC_POOL_LIVE_BYTES]);
    if (is_for_memory)
        print_time(view, printer);
    text_counters(view, printer);
}

static void print_wrappers(struct view *view, const struct printer *printer) {
    g_autoptr(GPtrArray) names = view_inferred_names(view);
    if (!names->len)
        return;
    g_autofree char *list = words_list(names, view->options.top ?: 12);
    printer_heading(printer, "Taken for wrappers", "they only pass on; --not-wrapper makes one a site");
    printer_sentence(printer, STYLE_PLAIN, list);
}

static void print_warnings(struct view *view, const struct printer *printer) {
    g_autoptr(GPtrArray) warnings = warnings_collect(view, view->options.metric);
    if (warnings->len)
        printer_heading(printer, "Warnings", NULL);
    for (unsigned i = 0; i < warnings->len; i++)
        printer_sentence(printer, STYLE_WARNING, warnings->pdata[i]);
}

static void suggest(struct grid *grid, const char *command, const char *arguments, const char *purpose) {
    grid_row(grid, STYLE_COMMAND);
    grid_cell(grid, "analyzer %s %s", command, arguments);
    grid_cell(grid, "# %s", purpose);
}

static void print_next_commands(struct view *view, const GArray *findings, const struct printer *printer) {
    enum { LONGEST_INPUTS = 200 };
    const char *inputs = view->options.inputs;
    if (!inputs || strlen(inputs) > LONGEST_INPUTS)
        inputs = "PROFILE...";
    const struct metric *metric = view->options.metric;
    for (unsigned i = 0; !metric && i < findings->len; i++)
        metric = g_array_index(findings, struct finding, i).metric;

    printer_heading(printer, "Next", NULL);
    struct grid *grid = grid_create("ll");
    if (metric) {
        const char *format = view->options.metric ? "--svg -o flame.svg " : "";
        g_autofree char *command = g_strconcat(format, "--metric ", metric->name, NULL);
        suggest(grid, command, inputs, view->options.metric ? "its flame graph" : "more sites and callers");
    }
    suggest(grid, "--html -o report.html", inputs, "flame graphs and the rest");
    if (total_of(view, METRIC_LIVE_BYTES) > total_of(view, METRIC_PEAK_BYTES) / 10 &&
        metric == &metrics[METRIC_PEAK_BYTES] && !profile_has_event(view->profile, "leaks"))
        suggest(grid, "run --for memory --", "COMMAND", "what is lost, and what keeps the rest");
    grid_finish(grid, printer);
}

bool render_text(struct view *view, FILE *out, GError **error G_GNUC_UNUSED) {
    struct printer printer = printer_open(out);
    printer.keeps_names = view->options.full_names;
    g_autoptr(GArray) findings = findings_collect(view);
    const struct metric *metric = view->options.metric;
    text_title(view, &printer);
    print_findings(view, findings, &printer);
    if (metric) {
        text_totals(view, &printer);
        if (strcmp(metric->event, "locks") == 0)
            text_locks(view, &printer);
        text_sites(view, &printer, metric);
        if (metric->sources[0].table == TABLE_LEAKS)
            text_leak_cycles(view, &printer);
        if (metric == &metrics[METRIC_RETAINED_BYTES])
            text_retainers(view, &printer);
    } else {
        print_overview(view, findings, &printer);
    }
    print_wrappers(view, &printer);
    print_warnings(view, &printer);
    print_next_commands(view, findings, &printer);
    return true;
}
