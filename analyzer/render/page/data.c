#include "analyzer/render/page/data.h"

#include "analyzer/base/words.h"
#include "analyzer/cut/cut.h"
#include "analyzer/figures/samples.h"
#include "analyzer/render/export.h"
#include "analyzer/render/formats.h"
#include "analyzer/render/json/parts.h"

static bool has_changed(const struct diff *diff, const struct metric *metric) {
    g_autoptr(GPtrArray) changes =
        diff_compares(diff, metric) && !metric->is_total ? diff_functions(diff, metric) : NULL;
    return changes && changes->len;
}

/* Times and peaks differ a little between any two runs, so they come after what is counted exactly. */
static const struct metric *first_changed_metric(const struct diff *diff) {
    static const enum metric_id telling[] = {METRIC_LEAK_BYTES, METRIC_ALLOC_BYTES, METRIC_LIVE_BYTES,
                                             METRIC_MAPPED_BYTES, METRIC_BLOCKED};
    for (size_t i = 0; i < G_N_ELEMENTS(telling); i++)
        if (has_changed(diff, &metrics[telling[i]]))
            return &metrics[telling[i]];
    for (int i = 0; i < METRICS; i++)
        if (has_changed(diff, &metrics[i]))
            return &metrics[i];
    return NULL;
}

/* Unless the user chose, a page opens on what changed; or on allocations, if the program hardly blocked. */
static const struct metric *opening_metric(struct view *view, const struct diff *diff) {
    const struct metric *allocated = &metrics[METRIC_ALLOC_BYTES];
    const struct metric *chosen = view->options.metric ?: diff ? first_changed_metric(diff) : NULL;
    if (chosen)
        return chosen;
    bool has_blocked = samples_total(view, view->metric) > profile_span_ns(view->profile) / 10;
    return has_blocked || !samples_total(view, allocated) ? view->metric : allocated;
}

/* What --json prints of the model's profile or a part of it, with a line for each frame of a stack. */
static json_t *describe_report(struct view *model, const struct profile *profile) {
    g_autoptr(View) view = view_create_like(profile, model);
    view->options.lines = TRUE;
    json_t *report = render_json_report(view);
    json_object_set_new(report, "distributions", html_histograms(view));
    return report;
}

static json_t *describe_alone(struct view *view, const struct process *process) {
    g_autoptr(Profile) alone = cut_to_processes(view->profile, (void *[]){(void *)process}, 1);
    return describe_report(view, alone);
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
    json_object_set_new(data, "report", describe_report(view, view->profile));
    json_object_update_new(data, html_tables(catalog, view, steps));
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
