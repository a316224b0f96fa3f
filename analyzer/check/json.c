/* `check --json`. docs/ci.md describes every key; a key that has been released keeps its meaning. */
#include "analyzer/check/formats.h"
#include "analyzer/render/json/parts.h"
#include "analyzer/view/suppressions.h"

enum { REPORT_VERSION = 1 };

static const char *const outcomes[OUTCOMES] = {"passed", "failed", "cannot-judge"};

static json_t *integer_if(bool known, int64_t value) {
    return known ? json_integer(value) : json_null();
}

static json_t *describe_culprits(const struct result *result) {
    json_t *list = json_array();
    CULPRITS_EACH (result, culprit) {
        json_t *row = change_to_json(&culprit->change);
        if (result->kind != RESULT_BASELINE) {
            json_object_set_new(row, "old", json_null());
            json_object_set_new(row, "difference", json_null());
        }
        json_object_set_new(row, "old_is_bound", json_boolean(culprit->change.old_is_bound));
        json_object_set_new(row, "caller", culprit->caller ? json_string(culprit->caller) : json_null());
        json_object_set_new(row, "in_cycle", json_boolean(culprit->in_cycle));
        json_t *paths = json_array();
        for (unsigned i = 0; i < culprit->path_count; i++)
            json_array_append_new(paths, json_pack("{ss sI}", "path", culprit->paths[i].text, "value",
                                                   (json_int_t)culprit->paths[i].value));
        json_object_set_new(row, "callers", paths);
        json_array_append_new(list, row);
    }
    return list;
}

static json_t *describe_result(const struct result *result) {
    static const char *const names[] = {
        [RESULT_LIMIT] = "limit", [RESULT_BASELINE] = "baseline", [RESULT_LEAK_SITES] = "leak-sites"};
    json_t *baseline = result->kind == RESULT_BASELINE ? json_pack("{sI sI}", "low", (json_int_t)result->baseline_low,
                                                                   "high", (json_int_t)result->baseline_high)
                                                       : NULL;
    json_t *object = json_pack("{ss ss ss ss ss? ss? ss? ss? so?}", "name", check_title(result), "kind",
                               names[result->kind], "result", outcomes[result->outcome], "metric", result->metric->name,
                               "function", result->scope.function, "thread", result->scope.thread, "process",
                               result->scope.process, "reason", result->reason, "baseline", baseline);
    json_part_set_integer(object, "limit", result->limit);
    json_object_set_new(object, "actual", integer_if(result->measured, result->actual));
    json_object_set_new(object, "difference", integer_if(result->measured, result->actual - result->limit));
    json_object_set_new(object, "error", integer_if(result->measured, result->error));
    json_object_set_new(object, "culprits", describe_culprits(result));
    json_object_set_new(object, "cycles", json_incref(result->cycles) ?: json_array());
    return object;
}

static json_t *describe_suppressions(const GArray *suppressions) {
    json_t *list = json_array();
    for (unsigned i = 0; suppressions && i < suppressions->len; i++) {
        const struct suppression *entry = &g_array_index(suppressions, struct suppression, i);
        json_array_append_new(list, json_pack("{ss ss ss si sI sI}", "kind", suppression_kinds[entry->kind], "pattern",
                                              entry->pattern, "file", entry->file, "line", (int)entry->line, "count",
                                              (json_int_t)entry->count, "bytes", (json_int_t)entry->bytes));
    }
    return list;
}

void check_render_json(const struct verdict *verdict, FILE *out) {
    json_t *checks = json_array();
    RESULTS_EACH (verdict, result)
        json_array_append_new(checks, describe_result(result));
    g_autoptr(GPtrArray) reasons = check_reasons(verdict);
    g_autoptr(json_t) report = json_pack(
        "{ss si ss so so so so}", "format", "libprof-check", "version", REPORT_VERSION, "result",
        outcomes[verdict_outcome(verdict)], "reasons", json_part_strings(reasons), "checks", checks, "suppressions",
        describe_suppressions(verdict->suppressions), "warnings", json_part_strings(verdict->warnings));
    json_part_print(report, out);
}
