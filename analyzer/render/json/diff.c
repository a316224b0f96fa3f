/* `diff --json`. docs/ci.md describes every key; a key that has been released keeps its meaning. */
#include "analyzer/figures/samples.h"
#include "analyzer/render/diff_formats.h"
#include "analyzer/render/json/parts.h"

enum { REPORT_VERSION = 1, DEFAULT_ROWS = 100 };

/* Of a list that runs from most grown to most shrunk, the rows at each end are kept. */
static bool near_an_end(const struct diff *diff, unsigned index, unsigned count) {
    unsigned rows = (unsigned)diff->views[NEW]->options.top ?: DEFAULT_ROWS;
    return index < rows || count - index <= rows;
}

static json_t *describe_values(int64_t old_value, int64_t new_value) {
    return json_pack("{sI sI sI}", "old", (json_int_t)old_value, "new", (json_int_t)new_value, "difference",
                     (json_int_t)(new_value - old_value));
}

static json_t *describe_functions(const struct diff *diff, const struct metric *metric) {
    json_t *list = json_array();
    g_autoptr(GPtrArray) changes = diff_functions(diff, metric);
    for (unsigned i = 0; i < changes->len; i++)
        if (near_an_end(diff, i, changes->len))
            json_array_append_new(list, change_to_json(changes->pdata[i]));
    return list;
}

static json_t *describe_stacks(const struct diff *diff, const struct metric *metric) {
    json_t *list = json_array();
    g_autoptr(CallTree) tree = diff_tree(diff, metric, CALL_TREE_THREADS, NULL);
    g_autoptr(GArray) stacks = diff_stacks(tree);
    for (unsigned i = 0; i < stacks->len; i++) {
        const struct diff_stack *stack = &g_array_index(stacks, struct diff_stack, i);
        if (stack->values[OLD] == stack->values[NEW] || !near_an_end(diff, i, stacks->len))
            continue;
        g_autoptr(GPtrArray) labels = diff_stack_labels(stack);
        json_t *row = describe_values(stack->values[OLD], stack->values[NEW]);
        json_object_set_new(row, "thread", json_string(g_ptr_array_steal_index(labels, 0)));
        json_object_set_new(row, "stack", json_part_strings(labels));
        json_array_append_new(list, row);
    }
    return list;
}

json_t *diff_json_report(const struct diff *diff) {
    json_t *totals = json_object(), *functions = json_object(), *stacks = json_object();
    for (const struct metric *metric = metrics; metric < metrics + METRICS; metric++) {
        if (!diff_covers(diff, metric))
            continue;
        json_object_set_new(
            totals, metric->name,
            describe_values(samples_total(diff->views[OLD], metric), samples_total(diff->views[NEW], metric)));
        if (metric->is_total)
            continue;
        json_object_set_new(functions, metric->name, describe_functions(diff, metric));
        json_object_set_new(stacks, metric->name, describe_stacks(diff, metric));
    }
    g_autoptr(GPtrArray) warnings = diff_warnings(diff, diff->views[NEW]->options.metric);
    return json_pack("{ss si so so so so}", "format", "libprof-diff", "version", REPORT_VERSION, "totals", totals,
                     "functions", functions, "stacks", stacks, "warnings", json_part_strings(warnings));
}

bool diff_render_json(const struct diff *diff, FILE *out, GError **error G_GNUC_UNUSED) {
    g_autoptr(json_t) report = diff_json_report(diff);
    json_part_print(report, out);
    return true;
}
