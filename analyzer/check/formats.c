#include "analyzer/check/formats.h"

#include "analyzer/base/words.h"
#include "analyzer/check/culprits.h"

const struct check_format check_formats[] = {
    {"text", "A table of the limits, and the culprits of each failure (the default)", check_render_text},
    {"markdown", "The same, for a pull request", check_render_markdown},
    {"junit", "JUnit XML, for a CI's test tab", check_render_junit},
    {"json", "JSON, for a script", check_render_json},
    {0},
};

static G_GNUC_PRINTF(1, 2) const char *phrase(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return words_intern_exact(text);
}

const char *check_headline(const struct verdict *verdict) {
    unsigned count = verdict->results->len, failed = verdict_count(verdict, OUTCOME_FAILED);
    const char *broken = phrase("%u of %u limit%s broken", failed, count, words_plural(count));
    if (verdict_outcome(verdict) == OUTCOME_UNJUDGED)
        return failed ? phrase("Memory check cannot judge; %s", broken) : "Memory check cannot judge";
    return failed ? phrase("Memory check failed: %s%s", broken,
                           verdict->broke_early ? " before the run was cut short" : "")
                  : phrase("Memory check passed: %u limit%s kept", count, words_plural(count));
}

const char *check_title(const struct result *result) {
    const struct {
        const char *noun, *name;
    } parts[] = {{"function ", result->scope.function},
                 {"thread ", result->scope.thread},
                 {result->kind == RESULT_LIMIT ? "process " : "", result->scope.process}};
    const char *title = result->kind == RESULT_LEAK_SITES ? "new leak sites" : result->metric->name, *link = "of";
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        if (parts[i].name) {
            title = phrase("%s %s %s%s", title, link, parts[i].noun, parts[i].name);
            link = "in";
        }
    }
    return title;
}

static enum unit unit_of(const struct result *result) {
    return result->kind == RESULT_LEAK_SITES ? UNIT_COUNT : result->metric->unit;
}

static const char *amount(enum unit unit, int64_t value) {
    return words_intern_exact(quantity_format(unit, value).text);
}

static const char *baseline_text(const struct result *result, enum unit unit) {
    const char *low = amount(unit, result->baseline_low), *high = amount(unit, result->baseline_high);
    return low == high ? high : phrase("%s to %s", low, high);
}

/* Sizes are given to the byte, since a rounded limit and a rounded figure may read the same. */
const char *check_figures(const struct result *result) {
    enum unit unit = unit_of(result) == UNIT_NS ? UNIT_NS : UNIT_COUNT;
    const char *text =
        phrase("limit %s, actual %s, difference %s%s", amount(unit, result->limit), amount(unit, result->actual),
               change_text(unit, result->actual - result->limit).text, unit_of(result) == UNIT_BYTES ? " bytes" : "");
    if (result->limit && result->actual != result->limit)
        text = phrase("%s (%s)", text, change_share(result->limit, result->actual).text);
    if (result->kind == RESULT_BASELINE)
        text = phrase("%s; baseline %s", text, baseline_text(result, unit));
    return text;
}

GPtrArray *check_reasons(const struct verdict *verdict) {
    GPtrArray *reasons = g_ptr_array_copy(verdict->reasons, NULL, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    RESULTS_EACH (verdict, result)
        if (result->reason && !verdict->broke_early && g_hash_table_add(seen, (void *)result->reason))
            g_ptr_array_add(reasons, (void *)phrase("%s: %s", check_title(result), result->reason));
    return reasons;
}

struct check_row check_result_row(const struct result *result) {
    static const char *const outcomes[OUTCOMES] = {"ok", "FAILED", "NOT JUDGED"};
    if (!result)
        return (struct check_row){{"result", "check", "limit", "actual", "difference", "baseline"}};
    enum unit unit = unit_of(result);
    return (struct check_row){{
        outcomes[result->outcome],
        check_title(result),
        amount(unit, result->limit),
        result->measured ? amount(unit, result->actual) : "",
        result->measured ? words_intern_exact(change_text(unit, result->actual - result->limit).text) : "",
        result->kind == RESULT_BASELINE ? baseline_text(result, unit) : "",
    }};
}

struct check_row check_culprit_row(const struct result *result, const struct culprit *culprit) {
    bool compared = result->kind == RESULT_BASELINE;
    if (!culprit)
        return compared ? (struct check_row){{"baseline", "actual", "growth",
                                              result->metric->is_total ? "function, by peak-total-bytes" : "function"}}
                        : (struct check_row){{culprits_metric(result->metric)->name, "function"}};
    const struct change *change = &culprit->change;
    enum unit unit = result->metric->unit;
    const char *place = change_place(change), *actual = amount(unit, change->values[NEW]);
    if (culprit->in_cycle)
        place = phrase("%s, in a cycle", place);
    if (!compared)
        return (struct check_row){{actual, culprit->caller ? phrase("%s < %s", place, culprit->caller) : place}};
    return (struct check_row){{
        phrase("%s%s", change->old_is_bound ? "at most " : "", amount(unit, change->values[OLD])),
        actual,
        phrase("%s%s", change->old_is_bound ? "at least " : "", change_text(unit, change_difference(change)).text),
        place,
    }};
}

struct check_row check_path_row(const struct result *result, const struct culprit *culprit, unsigned index) {
    const struct caller_path *path = &culprit->paths[index];
    const char *value = path->value == culprit->change.values[NEW] ? "" : amount(result->metric->unit, path->value);
    const char *text = phrase("  from %s", path->text);
    return result->kind == RESULT_BASELINE ? (struct check_row){{"", value, "", text}}
                                           : (struct check_row){{value, text}};
}
