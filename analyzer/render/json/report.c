/* --json: the report for scripts. */
#include "analyzer/coverage/warnings.h"
#include "analyzer/figures/distribution.h"
#include "analyzer/figures/samples.h"
#include "analyzer/findings/findings.h"
#include "analyzer/memory/memory.h"
#include "analyzer/render/formats.h"
#include "analyzer/render/json/parts.h"
#include "analyzer/wording/wording.h"

enum { REPORT_VERSION = 1 };

/* A metric that is not known has no key: zero would be a claim. */
static json_t *list_totals(struct view *view) {
    json_t *totals = json_object();
    for (int i = 0; i < METRICS; i++)
        if (samples_known(view, &metrics[i]))
            json_part_set_integer(totals, metrics[i].name, samples_total(view, &metrics[i]));
    return totals;
}

static json_t *list_lower_bounds(struct view *view) {
    json_t *names = json_array();
    for (int i = 0; i < METRICS; i++)
        if (metric_missed_in(&metrics[i], view->profile) && samples_known(view, &metrics[i]))
            json_array_append_new(names, json_string(metrics[i].name));
    return names;
}

static json_t *list_links(struct view *view, const struct link *chain) {
    json_t *list = json_array();
    for (const struct link *link = chain; link < chain + FINDING_LINKS && link->thread; link++) {
        const struct process *process = link->thread->process;
        bool has_stack = link->stack != NONE;
        json_array_append_new(
            list, json_pack("{ss sI ss ss? ss? sI so}", "thread", link->name, "pid", (json_int_t)process->pid, "kind",
                            kinds[link->kind].name, "lock", link->lock, "site",
                            has_stack ? view_place(view, view_site(view, process, link->stack)) : NULL, "time_ns",
                            (json_int_t)link->time_ns, "functions",
                            has_stack ? json_part_functions(view, process, link->stack) : json_array()));
    }
    return list;
}

static json_t *describe_failure(struct view *view, const struct finding *finding) {
    const struct out_of_memory_finding *failure = &finding->out_of_memory;
    return json_pack("{sI sI sI so}", "bytes", (json_int_t)failure->bytes, "held_bytes",
                     (json_int_t)failure->held_bytes, "count", (json_int_t)failure->count, "functions",
                     json_part_functions(view, finding->process, failure->stack));
}

static json_t *list_findings(struct view *view) {
    g_autoptr(GArray) findings = findings_collect(view);
    json_t *list = json_array();
    for (unsigned i = 0; i < findings->len; i++) {
        const struct finding *finding = &g_array_index(findings, struct finding, i);
        json_array_append_new(list, json_pack("{ss ss? ss? ss ss? ss? so}", "kind", finding_kind_name(finding->kind),
                                              "metric", finding->metric ? finding->metric->name : NULL, "process",
                                              finding->process ? finding->process->id : NULL, "text",
                                              wording_of_finding(view, finding), "function", finding->function,
                                              "thread", finding->thread, "chain", list_links(view, finding->chain)));
        if (finding->kind == FINDING_OUT_OF_MEMORY)
            json_object_set_new(json_array_get(list, i), "failure", describe_failure(view, finding));
    }
    return list;
}

static json_t *describe_sharing(const struct view *view, const struct tree_share *sharing) {
    if (!sharing->is_known || view->profile->uncut)
        return json_null();
    return json_pack("{sI sI sI}", "own_bytes", (json_int_t)sharing->own_bytes, "shared_bytes",
                     (json_int_t)sharing->shared_bytes, "pss_bytes", (json_int_t)sharing->pss_bytes);
}

static json_t *describe_process(struct view *view, const struct process *process) {
    json_t *object = json_pack("{ss ss ss? ss ss ss}", "id", process->id, "run", process->run, "forked_from",
                               *process->forked_from ? process->forked_from : NULL, "program", process->program,
                               "command_line", process->command, "ending_text", process_ending_text(process));
    static const char *const copied[] = {"pid",           "ppid",        "command",          "host",
                                         "start_unix_ns", "duration_ns", "ending",           "settings",
                                         "allocator",     "own_malloc",  "attached",         "linked_allocator",
                                         "entry_points",  "lost",        "peak_error_bytes", "leak_scan"};
    for (size_t i = 0; i < G_N_ELEMENTS(copied); i++)
        json_object_set(object, copied[i], json_object_get(process->source, copied[i]) ?: json_null());
    json_t *totals = json_object();
    for (int i = 0; i < METRICS; i++)
        if (!metrics[i].is_of_run && samples_process_known(view, process, &metrics[i]))
            json_part_set_integer(totals, metrics[i].name, samples_process_total(view, process, &metrics[i]));
    json_object_set_new(object, "totals", totals);
    json_object_set_new(object, "sharing", describe_sharing(view, &process->sharing));
    return object;
}

static json_t *list_processes(struct view *view) {
    json_t *list = json_array();
    PROCESSES_EACH (view->profile, process)
        json_array_append_new(list, describe_process(view, process));
    return list;
}

static json_t *list_sites(struct view *view) {
    json_t *sites = json_object();
    for (int i = 0; i < METRICS; i++) {
        g_autoptr(GArray) samples =
            samples_known(view, &metrics[i]) && !metrics[i].is_total ? samples_of_view(view, &metrics[i]) : NULL;
        if (samples)
            json_object_set_new(sites, metrics[i].name, json_part_sites(view, samples, &metrics[i]));
    }
    return sites;
}

static json_t *list_waits(struct view *view, bool idle) {
    g_autoptr(GArray) samples = samples_of_idleness(view, idle);
    return json_part_sites(view, samples, &metrics[METRIC_BLOCKED]);
}

static json_t *list_histograms(struct view *view) {
    json_t *histograms = json_object();
    for (int i = 0; i < DISTRIBUTIONS; i++) {
        struct histogram histogram = distribution_of_view(view, i);
        if (histogram.count)
            json_object_set_new(histograms, distributions[i].name, json_part_histogram(&histogram));
        histogram_deinit(&histogram);
    }
    return histograms;
}

static json_t *list_warnings(struct view *view) {
    g_autoptr(GPtrArray) warnings = warnings_collect(view, view->options.metric);
    return json_part_strings(warnings);
}

json_t *render_json_report(struct view *view) {
    g_autoptr(Hangs) hangs = hangs_find(view);
    json_t *report = json_pack("{ss si}", "format", "libprof-report", "version", REPORT_VERSION);
    json_object_set_new(report, "findings", list_findings(view));
    json_object_set_new(report, "totals", list_totals(view));
    json_object_set_new(report, "lower_bounds", list_lower_bounds(view));
    json_part_set_integer(report, "peak_error_bytes", samples_peak_error_bytes(view));
    const struct process *run = memory_largest_run(view);
    json_object_set_new(report, "most_pss_bytes", run ? json_integer(run->tree_peak.most_bytes) : json_null());
    json_object_set_new(report, "processes", list_processes(view));
    json_object_set_new(report, "threads", json_part_threads(view, hangs));
    json_object_set_new(report, "locks", json_part_locks(view));
    json_object_set_new(report, "deadlocks", json_part_deadlocks(view, hangs));
    json_object_set_new(report, "lock_order_cycles", json_part_lock_order_cycles(view));
    json_object_set_new(report, "stalls", list_waits(view, false));
    json_object_set_new(report, "idle", list_waits(view, true));
    json_object_set_new(report, "slowest_waits", json_part_slowest_waits(view));
    json_object_set_new(report, "sites", list_sites(view));
    json_object_set_new(report, "memory", json_part_memory(view));
    g_autoptr(GArray) leaks = samples_of_view(view, &metrics[METRIC_LEAK_BYTES]);
    json_object_set_new(report, "leak_cycles", json_part_leak_cycles(view, leaks));
    json_object_set_new(report, "lost_mappings", json_part_lost_mappings(view));
    json_object_set_new(report, "retainers", json_part_retainers(view));
    json_object_set_new(report, "histograms", list_histograms(view));
    json_object_set_new(report, "counters", json_part_counters(view));
    g_autoptr(GPtrArray) wrappers = view_inferred_names(view);
    json_object_set_new(report, "inferred_wrappers", json_part_strings(wrappers));
    /* Last, since they cover the frames that the rest has named. */
    json_object_set_new(report, "warnings", list_warnings(view));
    return report;
}

bool render_json(struct view *view, FILE *out, GError **error G_GNUC_UNUSED) {
    g_autoptr(json_t) report = render_json_report(view);
    json_part_print(report, out);
    return true;
}
