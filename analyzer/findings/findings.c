#include "analyzer/findings/findings.h"

#include "analyzer/findings/rules.h"

static int compare_savings(const void *left, const void *right) {
    return quantity_descending(((const struct finding *)left)->saving_ns, ((const struct finding *)right)->saving_ns);
}

/* Of several findings with one culprit, the one that saves most stays. */
static void add_ranked(struct view *view, GArray *list) {
    g_autoptr(GArray) ranked = findings_create();
    findings_add_spikes(view, ranked);
    findings_add_causes(view, ranked);
    g_array_sort(ranked, compare_savings);
    ARRAY_EACH (const struct finding, ranked, finding) {
        bool is_repeat = false;
        ARRAY_EACH (const struct finding, list, other)
            is_repeat |= finding->function && other->function == finding->function;
        if (!is_repeat)
            g_array_append_vals(list, finding, 1);
    }
}

static bool is_own_wait(enum finding_kind kind) {
    return kind == FINDING_STALL || kind == FINDING_STARVATION || kind == FINDING_IDLE;
}

/* Memory that piles up may follow from a lock or a bottleneck, but not from a thread's own waits, so it goes before
 * those. */
static void add_memory_faults(struct view *view, GArray *list, GArray *untouched) {
    g_autoptr(GArray) faults = findings_create();
    findings_add_memory_faults(view, faults, untouched);
    unsigned place = list->len;
    while (place && is_own_wait(g_array_index(list, struct finding, place - 1).kind))
        place--;
    g_array_insert_vals(list, place, faults->data, faults->len);
}

/* Returns whether a fault of time was found. */
static bool add_time_faults(struct view *view, GArray *list) {
    g_autoptr(GArray) faults = findings_of_hangs(view);
    findings_add_cycles(view, faults);
    add_ranked(view, faults);
    g_array_append_vals(list, faults->data, faults->len);
    return faults->len;
}

static void add_for_any(struct view *view, GArray *list) {
    g_autoptr(GArray) untouched = findings_create();
    add_time_faults(view, list);
    add_memory_faults(view, list, untouched);
    if (!list->len)
        findings_add_idleness(view, list);
    findings_add_unexplained(view, list);
    findings_add_memory_costs(view, list, untouched);
    findings_add_cpu(view, list);
}

static void add_time(struct view *view, GArray *list) {
    if (!add_time_faults(view, list))
        findings_add_idleness(view, list);
    findings_add_unexplained(view, list);
    findings_add_cpu(view, list);
}

static void add_memory(struct view *view, GArray *list) {
    g_autoptr(GArray) untouched = findings_create();
    findings_add_memory_faults(view, list, untouched);
    findings_add_memory_costs(view, list, untouched);
}

GArray *findings_collect(struct view *view) {
    GArray *list = findings_create();
    enum question question = profile_question(view->profile);
    if (question == QUESTION_ANY) {
        add_for_any(view, list);
    } else {
        if (question != QUESTION_MEMORY)
            add_time(view, list);
        add_memory(view, list);
    }
    if (!list->len)
        findings_add_peak(view, list, 1);
    if (question == QUESTION_MEMORY)
        add_time(view, list);
    g_autoptr(GArray) failures = findings_of_failures(view);
    return g_array_prepend_vals(list, failures->data, failures->len);
}
