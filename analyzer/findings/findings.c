#include "analyzer/findings/findings.h"

#include "analyzer/base/words.h"
#include "analyzer/figures/samples.h"
#include "analyzer/figures/sites.h"
#include "analyzer/findings/findings_draft.h"

void conclude_with_site(struct findings *findings, const char *kind, const struct metric *metric, const char *link) {
    g_autoptr(GPtrArray) sites = sites_of_metric(findings->view, metric);
    const struct site *top = sites->pdata[0];
    SAY(findings, "; %s %s %s", SHARE_TEXT(top->value, sites_total(sites)), link, top->place);
    if (top->location->function->kind == FUNCTION_UNNAMED) {
        g_autoptr(CallTree) callers = site_callers(findings->view, top, 1);
        const struct call_node *caller = callers->root.first_child;
        if (caller && caller->location->function->kind == FUNCTION_NAMED && caller->total > top->value / 2)
            SAY(findings, ", mostly under %s", view_place(findings->view, caller->location));
    }
    accuse_site(findings, top);
    conclude(findings, kind, metric);
}

static void find_cpu(struct findings *findings) {
    int64_t cpu_ns = samples_total(findings->view, &metrics[METRIC_CPU]);
    if (!profile_time_matters(findings->view->profile, cpu_ns, 50))
        return;
    SAY(findings, "Threads ran on a CPU for %s", TIME_TEXT(cpu_ns));
    conclude_with_site(findings, "cpu", &metrics[METRIC_CPU], "of it in");
}

static int compare_savings(const void *left, const void *right) {
    return quantity_descending(((const struct finding *)left)->saving_ns, ((const struct finding *)right)->saving_ns);
}

/* Of several findings with one culprit, the weightiest stays. */
static void add_ranked(struct findings *findings) {
    GArray *list = findings->list;
    g_autoptr(GArray) ranked = findings->list = g_array_new(FALSE, FALSE, sizeof(struct finding));
    findings_add_spikes(findings);
    findings_add_causes(findings);
    findings->list = list;
    g_array_sort(ranked, compare_savings);
    ARRAY_EACH (const struct finding, ranked, finding) {
        bool is_told = false;
        ARRAY_EACH (const struct finding, list, other)
            is_told |= finding->function && other->function == finding->function;
        if (!is_told)
            g_array_append_vals(list, finding, 1);
    }
}

/* Memory that piles up may follow from a lock or a bottleneck, but not from a thread's own waits, so it goes before
 * those. */
static void add_memory_faults(struct findings *findings) {
    GArray *list = findings->list;
    g_autoptr(GArray) faults = findings->list = g_array_new(FALSE, FALSE, sizeof(struct finding));
    findings_add_memory_faults(findings);
    findings->list = list;
    unsigned place = list->len;
    while (place && g_strv_contains((const char *[]){"stall", "starvation", "idle", NULL},
                                    g_array_index(list, struct finding, place - 1).kind))
        place--;
    g_array_insert_vals(list, place, faults->data, faults->len);
}

GArray *findings_collect(struct view *view) {
    g_autoptr(GString) text = g_string_new(NULL);
    struct findings findings = {view, g_array_new(FALSE, FALSE, sizeof(struct finding)), .text = text};
    findings_add_hangs(&findings);
    findings_add_cycles(&findings);
    add_ranked(&findings);
    add_memory_faults(&findings);
    if (!findings.list->len)
        findings_add_idleness(&findings);
    findings_add_unwrapped(&findings);
    findings_add_memory_costs(&findings);
    find_cpu(&findings);
    if (!findings.list->len)
        findings_add_peak(&findings, 1);
    return findings.list;
}
