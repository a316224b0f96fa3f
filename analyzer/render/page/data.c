#include "analyzer/render/page/data.h"

#include "analyzer/base/words.h"
#include "analyzer/figures/samples.h"
#include "analyzer/render/export.h"
#include "analyzer/render/formats.h"
#include "analyzer/render/json/parts.h"

/* Unless the user chose, a page opens on allocations if they changed, or if the program hardly blocked. */
static const struct metric *opening_metric(struct view *view, const struct diff *diff) {
    const struct metric *allocated = &metrics[METRIC_ALLOC_BYTES];
    if (view->options.metric || !html_is_recorded(diff, view, allocated))
        return view->metric;
    if (samples_total(view, allocated) == (diff ? samples_total(diff->views[OLD], allocated) : 0) &&
        samples_total(view, view->metric) > 0)
        return view->metric;
    return !diff && samples_total(view, view->metric) > profile_span_ns(view->profile) / 10 ? view->metric : allocated;
}

/* What --json prints, with a line for each frame of a stack. */
static json_t *describe_report(struct view *view) {
    gboolean lines = view->options.lines;
    view->options.lines = TRUE;
    json_t *report = render_json_report(view);
    view->options.lines = lines;
    json_object_set_new(report, "distributions", html_histograms(view));
    return report;
}

static json_t *describe_alone(struct view *whole, const struct process *process) {
    struct profile alone = *whole->profile;
    g_autoptr(GPtrArray) processes = alone.processes = g_ptr_array_new();
    g_ptr_array_add(processes, (void *)process);
    alone.unseen_child_bytes = 0;
    g_autoptr(View) view = view_create_like(&alone, whole);
    return describe_report(view);
}

static json_t *list_processes(struct view *view) {
    json_t *list = json_array();
    PROCESSES_EACH (view->profile, process)
        json_array_append_new(
            list, json_pack("{ss sI sI sI so*}", "id", process->id, "offset_ns", (json_int_t)process->offset_ns,
                            "start_ns", (json_int_t)quantity_add(process->offset_ns, process->from_ns), "end_ns",
                            (json_int_t)quantity_add(process->offset_ns, process->to_ns), "report",
                            view->profile->processes->len > 1 ? describe_alone(view, process) : NULL));
    return list;
}

static json_t *describe_filters(const struct view *view) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (char **thread = view->options.threads; thread && *thread; thread++)
        words_append_quoted(g_string_append(text, " --thread"), *thread);
    if (view->options.focus)
        words_append_quoted(g_string_append(text, " --focus"), g_regex_get_pattern(view->options.focus));
    if (view->options.ignore)
        words_append_quoted(g_string_append(text, " --ignore"), g_regex_get_pattern(view->options.ignore));
    return json_string(words_intern(g_strchug(text->str)));
}

json_t *html_data(struct view *view, const struct diff *diff) {
    struct catalog *catalog = catalog_create(view, diff);
    struct steps steps = html_steps(view->profile);
    steps.count = diff ? 0 : steps.count;
    json_t *data = json_pack("{ss ss ss sb so s{sI sI sI si}}", "program", export_process(view)->program, "command",
                             export_process(view)->command, "metric", opening_metric(view, diff)->name, "reverse",
                             view->options.reverse, "filters", describe_filters(view), "steps", "start_ns",
                             (json_int_t)steps.start_ns, "end_ns", (json_int_t)steps.end_ns, "step_ns",
                             (json_int_t)steps.step_ns, "count", steps.count);
    json_object_set_new(data, "report", describe_report(view));
    json_object_set_new(data, "tables", html_tables(catalog, view, steps));
    json_object_set_new(data, "processes", diff ? json_array() : list_processes(view));
    json_object_set_new(data, "waits", diff ? json_array() : html_waits(catalog, view));
    json_object_set_new(data, "sources", html_sources(catalog, view));
    json_object_update_new(data, catalog_finish(catalog));
    if (diff) {
        g_autoptr(GPtrArray) warnings = diff_warnings(diff, view->options.metric);
        json_object_set_new(data, "comparison", render_json_report(diff->views[OLD]));
        json_object_set_new(json_object_get(data, "report"), "warnings", json_part_strings(warnings));
    }
    return data;
}
