#include "analyzer/check/verdict.h"

#include "analyzer/base/words.h"
#include "analyzer/check/culprits.h"
#include "analyzer/check/cycles.h"
#include "analyzer/check/doubts.h"
#include "analyzer/check/own_peak.h"
#include "analyzer/check/scope.h"
#include "analyzer/check/unclassified.h"

static void clear_result(void *result) {
    g_array_unref(((struct result *)result)->culprits);
    g_array_unref(((struct result *)result)->cycle_lines);
    json_decref(((struct result *)result)->cycles);
}

struct verdict *verdict_create(void) {
    struct verdict *verdict = g_new0(struct verdict, 1);
    verdict->results = g_array_new(FALSE, FALSE, sizeof(struct result));
    g_array_set_clear_func(verdict->results, clear_result);
    verdict->reasons = g_ptr_array_new();
    verdict->warnings = g_ptr_array_new();
    return verdict;
}

void verdict_destroy(struct verdict *verdict) {
    g_array_unref(verdict->results);
    g_ptr_array_unref(verdict->reasons);
    g_ptr_array_unref(verdict->warnings);
    g_free(verdict);
}

static void add_once(GPtrArray *texts, char *text) {
    if (text && !g_ptr_array_find(texts, words_intern(text), NULL))
        g_ptr_array_add(texts, (void *)words_intern(text));
    g_free(text);
}

void verdict_refuse(struct verdict *verdict, char *reason) {
    add_once(verdict->reasons, reason);
}

void verdict_warn(struct verdict *verdict, char *warning) {
    add_once(verdict->warnings, warning);
}

struct result *verdict_add(struct verdict *verdict, const struct result *result) {
    g_array_append_vals(verdict->results, result, 1);
    struct result *copy = &g_array_index(verdict->results, struct result, verdict->results->len - 1);
    copy->culprits = g_array_new(FALSE, FALSE, sizeof(struct culprit));
    copy->cycle_lines = g_array_new(FALSE, FALSE, sizeof(struct cycle_line));
    return copy;
}

unsigned verdict_count(const struct verdict *verdict, enum outcome outcome) {
    unsigned count = 0;
    RESULTS_EACH (verdict, result)
        count += result->outcome == outcome;
    return count;
}

/* Not so what is held or lost at the end, which the program might yet have freed. */
static bool only_rises(const struct metric *metric) {
    static const enum metric_id levels[] = {METRIC_LIVE_BYTES, METRIC_LIVE_COUNT, METRIC_MAPPED_BYTES,
                                            METRIC_POOL_LIVE_BYTES, METRIC_PINNED_BYTES};
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++)
        if (metric == &metrics[levels[i]])
            return false;
    return !metric_is_of_scan(metric);
}

void verdict_cut_short(struct verdict *verdict, char *reason) {
    g_ptr_array_set_size(verdict->reasons, 0);
    ARRAY_EACH (struct result, verdict->results, result) {
        if (result->outcome == OUTCOME_FAILED && only_rises(result->metric)) {
            verdict->broke_early = true;
        } else {
            result_refuse(result, g_strdup(reason));
            g_array_set_size(result->culprits, 0);
        }
    }
    if (verdict->broke_early) {
        verdict_warn(verdict,
                     g_strdup_printf("Only the limits that were already broken are judged, since %s.", reason));
        g_free(reason);
    } else {
        g_array_set_size(verdict->results, 0);
        verdict_refuse(verdict, reason);
    }
}

enum outcome verdict_outcome(const struct verdict *verdict) {
    if (verdict->broke_early)
        return OUTCOME_FAILED;
    if (verdict->reasons->len || verdict_count(verdict, OUTCOME_UNJUDGED) || !verdict->results->len)
        return OUTCOME_UNJUDGED;
    return verdict_count(verdict, OUTCOME_FAILED) ? OUTCOME_FAILED : OUTCOME_PASSED;
}

bool result_refuse(struct result *result, char *reason) {
    if (!reason)
        return false;
    result->outcome = OUTCOME_UNJUDGED;
    result->reason = words_intern(reason);
    g_free(reason);
    return true;
}

void result_judge(struct result *result, const struct figure *figure) {
    result->measured = true;
    result->actual = figure->value;
    result->error = figure_error(figure);
    result->outcome = figure->low > result->limit ? OUTCOME_FAILED : OUTCOME_PASSED;
    if (figure->low > result->limit || figure->high <= result->limit)
        return;
    enum unit unit = result->metric->unit;
    g_autofree char *cure = NULL;
    if (result->kind == RESULT_BASELINE)
        cure = g_strdup_printf("; give --tolerance %s=VALUE more than the error of %s", result->metric->name,
                               quantity_format(unit, result->error).text);
    result_refuse(result, g_strdup_printf("the limit of %s is inside the error: %s, so the true value is between %s "
                                          "and %s%s",
                                          quantity_format(unit, result->limit).text, figure->error_cause,
                                          quantity_format(unit, figure->low).text,
                                          quantity_format(unit, figure->high).text, cure ?: ""));
}

static void judge_limit(struct verdict *verdict, struct view *view, const struct limit *limit,
                        bool has_limit_on_total) {
    struct result *result = verdict_add(
        verdict, &(struct result){RESULT_LIMIT, .metric = limit->metric, .scope = limit->scope, .limit = limit->max});
    g_autoptr(GPtrArray) processes = scope_processes(&limit->scope, view->profile);
    if (result_refuse(result, doubts_of_metric(processes, limit->metric, &limit->scope, verdict->partial)) ||
        result_refuse(result, scope_doubt(limit, view, processes)))
        return;
    g_auto(Figure) figure = own_peak_is_limited(limit, &view->options)
                                ? own_peak_measure(view, processes, limit, verdict->journal_folder)
                                : figure_measure(view, processes, limit->metric, &limit->scope);
    result_judge(result, &figure);
    if (!limit->scope.function && !limit->scope.thread && !has_limit_on_total)
        verdict_warn(verdict, doubts_of_heap_share(view, processes, limit->metric));
    int64_t room = limit->max - figure.high;
    if (result->outcome == OUTCOME_PASSED)
        result_refuse(result, cycles_doubt(view, processes, limit->metric));
    if (result->outcome == OUTCOME_PASSED && !verdict->partial)
        result_refuse(result, doubts_of_unseen(view, processes, limit->metric, room)
                                  ?: unclassified_doubt(view, processes, limit, room));
    if (result->outcome != OUTCOME_FAILED)
        return;
    g_autoptr(GArray) samples = culprits_samples(view, limit->metric, &figure);
    culprits_rank_samples(result, view, samples);
    culprits_finish(result, view, samples);
}

void verdict_judge_limits(struct verdict *verdict, struct view *view, const GArray *limits) {
    bool has_limit_on_total = false;
    LIMITS_EACH (limits, limit)
        has_limit_on_total |= limit->metric->is_total;
    LIMITS_EACH (limits, limit)
        judge_limit(verdict, view, limit, has_limit_on_total);
}
