/* Judges a profile against a baseline, program by program. Of several runs, the worst counts. */
#include "analyzer/base/words.h"
#include "analyzer/check/culprits.h"
#include "analyzer/check/doubts.h"
#include "analyzer/check/migration.h"
#include "analyzer/check/programs.h"
#include "analyzer/check/verdict.h"
#include "analyzer/figures/samples.h"

#include <string.h>

enum { NAMES_SHOWN = 5 };

struct comparison {
    struct verdict *verdict;
    struct view *view;
    const struct tolerances *tolerances;
    const struct program *program;
    const struct baseline_program *before;
    int64_t runs; /* of the baseline */
};

static const struct scope whole = {0};

static char *doubt_runs(const struct comparison *comparison, const struct metric *metric) {
    const GPtrArray *runs = comparison->program->runs;
    char *doubt = NULL;
    for (unsigned i = 0; i < runs->len && !doubt; i++)
        doubt = baseline_doubt(comparison->view, runs->pdata[i], metric, comparison->verdict->partial);
    return doubt;
}

static struct figure measure_worst(const struct comparison *comparison, const struct metric *metric) {
    const GPtrArray *runs = comparison->program->runs;
    struct figure worst = figure_measure(comparison->view, runs->pdata[0], metric, &whole);
    for (unsigned i = 1; i < runs->len; i++) {
        struct figure figure = figure_measure(comparison->view, runs->pdata[i], metric, &whole);
        figure_keep_larger(&worst, &figure);
    }
    return worst;
}

static void blame_growth(struct result *result, struct view *view, const struct baseline_figure *before,
                         const GArray *samples) {
    g_auto(Changes) changes = {0};
    changes_add(&changes, NEW, view, samples, NULL, NULL);
    for (struct change *change = changes.by_name; change; change = change->hh.next) {
        const int64_t *old = g_hash_table_lookup(before->functions, change->name);
        change->values[OLD] = old ? *old : before->others;
        change->old_is_bound = !old && before->others;
    }
    culprits_rank(result, &changes);
    culprits_finish(result, view, samples);
}

static void warn_of_wrappers(const struct comparison *comparison, const struct result *result, struct view *migrated) {
    CULPRITS_EACH (result, culprit)
        if (view_is_wrapper(comparison->view, culprit->change.location) &&
            !view_is_wrapper(migrated, culprit->change.location))
            verdict_warn(comparison->verdict,
                         g_strdup("The baseline was saved when fewer functions were wrappers, so a culprit is one of "
                                  "those. Once it is saved again, their callers will be named."));
}

/* The larger of the two sides', since threads may overlap in one run and not in the other. */
static int64_t peak_error_bytes(const struct comparison *comparison, enum compared index) {
    enum { MOST_THREADED_ERROR_BYTES = 128 << 10 }; /* a baseline's larger error may be that of sampling */
    int64_t bytes = MIN(comparison->before->figures[index].error, MOST_THREADED_ERROR_BYTES);
    POINTERS_EACH (const GPtrArray, comparison->program->runs, run)
        POINTERS_EACH (const struct process, run, process)
            bytes = MAX(bytes, process->settings.sample_bytes ? 0 : process->peak_error_bytes);
    return index == COMPARED_PEAK_BYTES || index == COMPARED_PEAK_TOTAL_BYTES ? bytes : 0;
}

/* On a busy machine few looks are taken, and even an unchanged command may have had more than its limit for all that
 * they tell. That is a doubt only if it is more than the baseline's command could have had. */
static int64_t limit_of_bound(const struct comparison *comparison, enum compared index) {
    struct baseline_program bounded = *comparison->before;
    bounded.figures[index].high = MAX(bounded.figures[index].high, bounded.figures[index].bound);
    return tolerances_limit(comparison->tolerances, &bounded, index, 0);
}

/* A profile of a bare LD_PRELOAD has no such figure, and neither has a part of a run. */
static bool lacks_run_figure(const struct comparison *comparison, const struct metric *metric) {
    POINTERS_EACH (const GPtrArray, comparison->program->runs, run) {
        if (metric->is_of_run && !programs_find_run(run)) {
            verdict_warn(comparison->verdict,
                         g_strdup_printf("%s was not compared; %s.", metric->name, metric_recording_advice(metric)));
            return true;
        }
    }
    return false;
}

static void compare_figure(const struct comparison *comparison, enum compared index) {
    const struct baseline_figure *before = &comparison->before->figures[index];
    if (!view_can_show(comparison->view, baseline_metric(index)) ||
        lacks_run_figure(comparison, baseline_metric(index)))
        return;
    struct result *result = verdict_add(
        comparison->verdict,
        &(struct result){RESULT_BASELINE, .metric = baseline_metric(index), .scope.process = comparison->program->name,
                         .limit = tolerances_limit(comparison->tolerances, comparison->before, index,
                                                   peak_error_bytes(comparison, index)),
                         .baseline_low = before->low, .baseline_high = before->high});
    if (result_refuse(result, doubt_runs(comparison, result->metric)))
        return;
    g_auto(Figure) figure = measure_worst(comparison, result->metric);
    if (result->metric->is_of_run && figure.high <= limit_of_bound(comparison, index))
        figure.high = MIN(figure.high, MAX(figure.value, result->limit));
    figure.low = MIN(figure.low, MAX(figure.value - before->error, 0));
    figure.high = MAX(figure.high, quantity_add(figure.value, before->error));
    figure.error_cause = figure.error_cause ?: "the baseline's figure is not exact";
    result_judge(result, &figure);
    const GPtrArray *first_run = comparison->program->runs->pdata[0];
    if (!comparison->before->figures[COMPARED_PEAK_RSS_BYTES].known)
        verdict_warn(comparison->verdict, doubts_of_heap_share(comparison->view, first_run, result->metric));
    if (result->outcome != OUTCOME_PASSED && comparison->runs == 1 && programs_are_threaded(first_run))
        verdict_warn(comparison->verdict,
                     g_strdup_printf("%s " BASELINE_ONE_RUN_ADVICE ".", comparison->program->name));
    if (result->outcome != OUTCOME_FAILED)
        return;
    g_autoptr(GArray) samples = culprits_samples(comparison->view, result->metric, &figure);
    if (result->metric->is_of_run && samples->len &&
        !g_ptr_array_find((GPtrArray *)first_run, g_array_index(samples, struct sample, 0).thread->process, NULL))
        return; /* another program's sites are compared with its own */
    g_auto(Migration) migration = migration_create(comparison->view, comparison->before, first_run);
    blame_growth(result, migration.view,
                 result->metric->is_total ? &comparison->before->figures[COMPARED_PEAK_TOTAL_BYTES] : before, samples);
    warn_of_wrappers(comparison, result, migration.view);
}

/* A rebuild may change a known leak's callers and lines, as by a tail call. Then its function leaks no more than it
 * did. */
static bool is_new(const struct baseline_program *before, const struct leak_site *found, GHashTable *sites,
                   struct changes *functions) {
    const struct baseline_site *old = g_hash_table_lookup(before->leak_sites, found->name);
    const struct baseline_site *site = baseline_site(sites, found->name);
    if (old)
        return site->lines > old->lines && site->bytes > old->bytes;
    const int64_t *old_bytes = g_hash_table_lookup(before->figures[COMPARED_LEAK_BYTES].functions, found->function);
    return !old_bytes || changes_entry(functions, found->function)->values[NEW] > *old_bytes;
}

static int compare_culprits(const void *left, const void *right) {
    const struct culprit *a = left, *b = right;
    return quantity_descending(a->change.values[NEW], b->change.values[NEW])
               ?: strcmp(a->change.name, b->change.name) ?: g_strcmp0(a->caller, b->caller);
}

/* Makes a culprit of each line of each new site, and returns how many sites are new. */
static int64_t find_new_sites(struct view *view, const struct baseline_program *before, const GPtrArray *processes,
                              struct result *result) {
    GArray *culprits = g_array_set_size(result->culprits, 0);
    g_auto(Figure) figure = figure_measure(view, processes, &metrics[METRIC_LEAK_BYTES], &whole);
    g_autoptr(GHashTable) sites = baseline_collect_sites(view, figure.samples);
    g_auto(Changes) functions = {0};
    changes_add(&functions, NEW, view, figure.samples, NULL, NULL);
    g_autoptr(GHashTable) new_sites = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL); /* index plus one */
    SAMPLES_EACH (figure.samples, sample) {
        struct leak_site found = programs_leak_site(view, sample);
        if (!is_new(before, &found, sites, &functions))
            continue;
        g_hash_table_add(new_sites, (void *)found.name);
        char *line = g_strdup_printf("%d %s", found.location->line, found.name);
        unsigned row = GPOINTER_TO_UINT(g_hash_table_lookup(rows, line));
        if (!row) {
            const struct culprit culprit = {{.name = found.function, .location = found.location},
                                            .caller = found.caller};
            row = g_array_append_val(culprits, culprit)->len;
        }
        g_hash_table_insert(rows, line, GUINT_TO_POINTER(row));
        g_array_index(culprits, struct culprit, row - 1).change.values[NEW] += sample->value;
    }
    g_array_sort(culprits, compare_culprits);
    culprits_finish(result, view, figure.samples);
    return g_hash_table_size(new_sites);
}

static void compare_leak_sites(const struct comparison *comparison) {
    struct result *result =
        verdict_add(comparison->verdict, &(struct result){RESULT_LEAK_SITES, .metric = &metrics[METRIC_LEAK_BYTES],
                                                          .scope.process = comparison->program->name});
    if (result_refuse(result, doubt_runs(comparison, result->metric)))
        return;
    const GPtrArray *runs = comparison->program->runs;
    for (unsigned i = 0; i < runs->len && !result->actual; i++) {
        if (!find_new_sites(comparison->view, comparison->before, runs->pdata[i], result))
            continue;
        g_auto(Migration) migration = migration_create(comparison->view, comparison->before, runs->pdata[i]);
        result->actual = find_new_sites(migration.view, comparison->before, runs->pdata[i], result);
        warn_of_wrappers(comparison, result, migration.view);
    }
    result->measured = true;
    result->outcome = result->actual ? OUTCOME_FAILED : OUTCOME_PASSED;
}

static void compare_program(const struct comparison *comparison) {
    for (enum compared index = 0; index < COMPARED; index++)
        if (comparison->before->figures[index].known)
            compare_figure(comparison, index);
    if (comparison->before->figures[COMPARED_LEAK_BYTES].known) {
        compare_leak_sites(comparison);
        return;
    }
    g_auto(Figure) leaks = measure_worst(comparison, &metrics[METRIC_LEAK_BYTES]);
    if (leaks.value)
        verdict_refuse(
            comparison->verdict,
            g_strdup_printf("%s leaked %s, and the baseline was saved without the leaks event; save it again",
                            comparison->program->name, BYTES_TEXT(leaks.value)));
    else
        verdict_warn(comparison->verdict, g_strdup("Leaks were not compared: the baseline was saved without the leaks "
                                                   "event (LIBPROF_EVENTS=+leaks)."));
}

/* Two builds often have two names, such as server.old and server. They allocate in a function of one name. */
static const struct baseline_program *find_renamed(struct view *today, const struct baseline *baseline) {
    if (HASH_COUNT(baseline->programs) != 1)
        return NULL;
    const struct baseline_program *only = baseline->programs;
    g_auto(Migration) migration = migration_create(today, only, today->profile->processes);
    struct view *view = migration.view;
    g_autoptr(GArray) samples = samples_of_view(view, &metrics[METRIC_ALLOC_COUNT]);
    SAMPLES_EACH (samples, sample) {
        const struct location *site = view_site(view, sample->thread->process, sample->stack);
        if (site->function->kind == FUNCTION_NAMED && !view_is_wrapper(view, site) &&
            strcmp(site->function->name, "main") != 0 &&
            g_hash_table_contains(only->figures[COMPARED_ALLOC_COUNT].functions, site->function->name))
            return only;
    }
    return NULL;
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* A program that ran every time before may have been skipped, or linked so that it cannot be profiled. */
static void account_for_missing(struct verdict *verdict, const struct baseline *baseline, GHashTable *compared,
                                bool excused) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    bool expected = false;
    for (const struct baseline_program *program = baseline->programs; program; program = program->hh.next) {
        if (g_hash_table_contains(compared, program))
            continue;
        g_ptr_array_add(names, (void *)program->name);
        expected |= program->runs >= baseline->runs;
    }
    g_ptr_array_sort(names, compare_names);
    g_autofree char *list = words_list(names, NAMES_SHOWN);
    if (expected && !excused)
        verdict_refuse(verdict, g_strdup_printf("the baseline has %s, which left no profile; save it again, or judge "
                                                "the rest with --allow-partial",
                                                list));
    else if (names->len)
        verdict_warn(verdict, g_strdup_printf("In the baseline but not in this run: %s.", list));
}

void verdict_judge_baseline(struct verdict *verdict, struct view *view, const struct baseline *baseline,
                            const struct tolerances *tolerances, bool filtered) {
    struct grouping grouping = {.by_command = baseline->by_command};
    for (const struct baseline_program *program = baseline->programs; program; program = program->hh.next)
        grouping.keeps_hashes |= programs_without_hash(program->name) != program->name;
    g_autoptr(GPtrArray) programs = programs_group(view->profile, grouping);
    g_autoptr(GHashTable) compared = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    for (unsigned i = 0; i < programs->len; i++) {
        const struct program *program = programs->pdata[i];
        const struct baseline_program *before = baseline_find_program(baseline, program->name);
        if (!before && programs->len == 1 && !baseline->by_command && (before = find_renamed(view, baseline)))
            verdict_warn(verdict,
                         g_strdup_printf("%s was compared with the baseline's %s.", program->name, before->name));
        if (!before) {
            g_ptr_array_add(unknown, (void *)program->name);
            continue;
        }
        g_hash_table_add(compared, (void *)before);
        compare_program(&(struct comparison){verdict, view, tolerances, program, before, baseline->runs});
    }
    g_autofree char *list = words_list(unknown, NAMES_SHOWN);
    if (unknown->len)
        verdict_refuse(verdict, g_strdup_printf("there is no baseline for %s; save it again, or leave programs out "
                                                "with --ignore-process",
                                                list));
    account_for_missing(verdict, baseline, compared, filtered || verdict->partial);
}
