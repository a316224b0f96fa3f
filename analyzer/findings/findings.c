#include "analyzer/findings/findings.h"

#include "analyzer/base/words.h"
#include "analyzer/findings/findings_draft.h"
#include "analyzer/model/memory.h"
#include "analyzer/model/sites.h"

enum {
    LEAST_PEAK_BYTES = 1 << 20,
    LEAST_CHURN = 100000,
};

static bool matters(const struct findings *findings, int64_t wait_ns, int least_percent) {
    return profile_time_matters(findings->view->profile, wait_ns, least_percent * 10);
}

/* Ends a sentence with the top site of a metric that has data. */
static void conclude_with_site(struct findings *findings, const char *kind, enum metric_id metric, const char *link) {
    g_autoptr(GPtrArray) sites = sites_of_metric(findings->view, &metrics[metric]);
    const struct site *top = sites->pdata[0];
    SAY(findings, "; %s %s %s", SHARE_TEXT(top->value, sites_total(sites)), link, top->place);
    if (top->location->function->kind == FUNCTION_UNNAMED) {
        g_autoptr(CallTree) callers = site_callers(findings->view, top, 1);
        const struct call_node *caller = callers->root.first_child;
        if (caller && caller->location->function->kind == FUNCTION_NAMED && caller->total > top->value / 2)
            SAY(findings, ", mostly under %s", view_place(findings->view, caller->location));
    }
    accuse_site(findings, top);
    conclude(findings, kind, &metrics[metric]);
}

/* Where mappings outweigh the heap, its peak alone would mislead. */
static void find_mappings(struct findings *findings) {
    g_autoptr(GPtrArray) processes = memory_processes(findings->view->profile);
    const struct point *peak = processes->len ? memory_joint_peak(processes->pdata[0]) : NULL;
    if (!peak || peak->mapped_bytes <= MAX(peak->heap_bytes, LEAST_PEAK_BYTES - 1) || view_is_filtered(findings->view))
        return;
    SAY(findings, "Heap and mappings together peaked at %s", BYTES_TEXT(memory_total_bytes(peak)));
    g_autoptr(GPtrArray) layers = memory_layers(findings->view, processes->pdata[0], peak);
    const struct layer *top = layers->len ? layers->pdata[0] : NULL;
    if (top)
        SAY(findings, "; %s of it was %s in %s",
            SHARE_TEXT(MIN(top->largest_bytes, memory_total_bytes(peak)), memory_total_bytes(peak)),
            top->mapped ? "mapped" : "allocated", top->place);
    conclude(findings, "mapped", NULL);
}

static void find_costs(struct findings *findings) {
    int64_t totals[METRICS];
    for (int i = 0; i < METRICS; i++)
        totals[i] = view_total(findings->view, &metrics[i]);
    if (totals[METRIC_LEAK_BYTES]) {
        SAY(findings, "%s leaked in %s block%s", BYTES_TEXT(totals[METRIC_LEAK_BYTES]),
            COUNT_TEXT(totals[METRIC_LEAK_COUNT]), words_plural(totals[METRIC_LEAK_COUNT]));
        conclude_with_site(findings, "leak", METRIC_LEAK_BYTES, "of it was allocated in");
    }
    find_mappings(findings);
    if (totals[METRIC_PEAK_BYTES] >= (findings->list->len ? LEAST_PEAK_BYTES : 1)) {
        SAY(findings, "The %sheap peaked at %s", findings->view->profile->processes->len > 1 ? "largest " : "",
            BYTES_TEXT(totals[METRIC_PEAK_BYTES]));
        conclude_with_site(findings, "peak", METRIC_PEAK_BYTES, "of it was allocated in");
    }
    if (totals[METRIC_TEMP_COUNT] >= MAX(LEAST_CHURN, totals[METRIC_ALLOC_COUNT] / 4)) {
        SAY(findings, "%s of the %s allocations were freed again at once",
            SHARE_TEXT(totals[METRIC_TEMP_COUNT], totals[METRIC_ALLOC_COUNT]), COUNT_TEXT(totals[METRIC_ALLOC_COUNT]));
        conclude_with_site(findings, "churn", METRIC_TEMP_COUNT, "of those came from");
    }
    if (matters(findings, totals[METRIC_CPU], 5)) {
        SAY(findings, "Threads ran on a CPU for %s", TIME_TEXT(totals[METRIC_CPU]));
        conclude_with_site(findings, "cpu", METRIC_CPU, "of it in");
    }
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

GArray *findings_collect(struct view *view) {
    g_autoptr(GString) text = g_string_new(NULL);
    struct findings findings = {view, g_array_new(FALSE, FALSE, sizeof(struct finding)), .text = text};
    findings_add_hangs(&findings);
    findings_add_cycles(&findings);
    add_ranked(&findings);
    if (!findings.list->len)
        findings_add_idleness(&findings);
    findings_add_unwrapped(&findings);
    find_costs(&findings);
    return findings.list;
}
