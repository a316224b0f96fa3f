#include "analyzer/check/baseline.h"

#include "analyzer/base/error.h"
#include "analyzer/check/doubts.h"
#include "analyzer/check/programs.h"
#include "analyzer/diff/changes.h"
#include "analyzer/names/python.h"

enum { MIB = 1 << 20 };

const struct metric *baseline_metric(enum compared index) {
    static const enum metric_id ids[COMPARED] = {METRIC_PEAK_BYTES,    METRIC_LEAK_BYTES,       METRIC_ALLOC_BYTES,
                                                 METRIC_ALLOC_COUNT,   METRIC_PEAK_TOTAL_BYTES, METRIC_PEAK_RSS_BYTES,
                                                 METRIC_PEAK_PSS_BYTES};
    return &metrics[ids[index]];
}

static GHashTable *create_table(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static void *find_entry(GHashTable *table, const char *name, size_t size) {
    void *entry = g_hash_table_lookup(table, name);
    if (!entry)
        g_hash_table_insert(table, (void *)name, entry = g_malloc0(size));
    return entry;
}

static void destroy_program(struct baseline_program *program) {
    for (enum compared index = 0; index < COMPARED; index++)
        g_hash_table_unref(program->figures[index].functions);
    g_hash_table_unref(program->leak_sites);
    g_free(program);
}

struct baseline *baseline_create(void) {
    return g_new0(struct baseline, 1);
}

void baseline_destroy(struct baseline *baseline) {
    MAP_DESTROY(baseline->programs, destroy_program);
    g_free(baseline);
}

struct baseline_program *baseline_find_program(const struct baseline *baseline, const char *name) {
    struct baseline_program *program;
    HASH_FIND_PTR(baseline->programs, &name, program);
    return program;
}

struct baseline_program *baseline_program(struct baseline *baseline, const char *name) {
    struct baseline_program *program = baseline_find_program(baseline, name);
    if (!program) {
        program = g_new0(struct baseline_program, 1);
        program->name = name;
        HASH_ADD_PTR(baseline->programs, name, program);
        program->leak_sites = create_table();
        for (enum compared index = 0; index < COMPARED; index++)
            program->figures[index].functions = create_table();
    }
    return program;
}

int64_t *baseline_function(struct baseline_figure *figure, const char *name) {
    return find_entry(figure->functions, name, sizeof(int64_t));
}

struct baseline_site *baseline_site(GHashTable *sites, const char *name) {
    return find_entry(sites, name, sizeof(struct baseline_site));
}

bool baseline_has_leaks(const struct baseline *baseline) {
    for (const struct baseline_program *program = baseline->programs; program; program = program->hh.next)
        if (program->figures[COMPARED_LEAK_BYTES].known)
            return true;
    return false;
}

GHashTable *baseline_collect_sites(struct view *view, const GArray *samples) {
    GHashTable *sites = create_table();
    g_autoptr(GHashTable) lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    SAMPLES_EACH (samples, sample) {
        struct leak_site found = programs_leak_site(view, sample);
        struct baseline_site *site = baseline_site(sites, found.name);
        site->bytes += sample->value;
        site->lines += g_hash_table_add(lines, g_strdup_printf("%d %s", found.location->line, found.name));
    }
    return sites;
}

static void add_sites(struct baseline_program *program, struct view *view, const GArray *samples) {
    g_autoptr(GHashTable) sites = baseline_collect_sites(view, samples);
    GHashTableIter at;
    g_hash_table_iter_init(&at, sites);
    for (void *name, *value; g_hash_table_iter_next(&at, &name, &value);) {
        struct baseline_site *kept = baseline_site(program->leak_sites, name), *site = value;
        *kept = (struct baseline_site){MAX(kept->bytes, site->bytes), MAX(kept->lines, site->lines)};
    }
}

static void add_figure(struct baseline_figure *kept, struct view *view, const struct figure *figure) {
    if (!kept->known || figure->value < kept->low)
        kept->low = figure->value;
    kept->high = MAX(kept->high, figure->value);
    kept->error = MAX(kept->error, figure_error(figure));
    kept->known = true;
    g_auto(Changes) changes = {0};
    changes_add(&changes, NEW, view, figure->samples, NULL, NULL);
    g_autoptr(GPtrArray) functions = changes_rank(&changes);
    for (unsigned i = 0; i < functions->len; i++) {
        const struct change *function = functions->pdata[i];
        int64_t *most = baseline_function(kept, function->name);
        *most = MAX(*most, function->values[NEW]);
    }
}

char *baseline_doubt(struct view *view, const GPtrArray *processes, const struct metric *metric, bool partial) {
    return doubts_of_metric(processes, metric, &(struct scope){0}, partial)
               ?: partial ? NULL
                          : doubts_of_unseen(view, processes, metric, ROOM_OF_BASELINE);
}

/* A process that was killed, or an older profile, may lack the later metrics. */
static bool is_left_out(struct view *view, const GPtrArray *processes, const struct metric *metric) {
    if (metric == &metrics[METRIC_LEAK_BYTES])
        return !profile_has_event(view->profile, metric->event);
    if (metric->is_of_run)
        return !programs_find_run(processes) || !view_can_show(view, metric);
    for (unsigned i = 0; metric->has_no_threads && i < processes->len; i++)
        if (!metric_recorded_by(metric, processes->pdata[i]) ||
            !((const struct process *)processes->pdata[i])->peaks.resident_bytes)
            return true;
    return !view_can_show(view, metric);
}

static int64_t whole_mib(int64_t bytes) {
    return (bytes + MIB - 1) / MIB * MIB;
}

/* The PSS of an unchanged command moves with what other processes map, and with the order of its own. */
static void widen_to_usual(struct baseline_figure *kept, const struct tree_peak *peak) {
    kept->high = MAX(kept->high, whole_mib(peak->usual_bytes));
    kept->bound = MAX(kept->bound, whole_mib(peak->crude_bytes));
}

static bool add_run(struct baseline_program *program, struct view *view, const GPtrArray *processes, bool partial,
                    GError **error) {
    program->runs++;
    for (enum compared index = 0; index < COMPARED; index++) {
        const struct metric *metric = baseline_metric(index);
        if (is_left_out(view, processes, metric))
            continue;
        g_autofree char *doubt = baseline_doubt(view, processes, metric, partial);
        if (doubt)
            return error_set(error, "%s", doubt);
        g_auto(Figure) figure = figure_measure(view, processes, metric, &(struct scope){0});
        if (metric->is_total) { /* in whole MiB, so that an unchanged program seldom changes the file */
            figure.low = figure.high = figure.value = whole_mib(figure.value);
            g_array_set_size(figure.samples, 0);
        }
        add_figure(&program->figures[index], view, &figure);
        if (metric->is_of_run)
            widen_to_usual(&program->figures[index], &programs_find_run(processes)->tree_peak);
        if (index == COMPARED_LEAK_BYTES)
            add_sites(program, view, figure.samples);
    }
    return true;
}

struct baseline *baseline_of_view(struct view *view, bool partial, bool by_command, GError **error) {
    g_autoptr(Baseline) baseline = baseline_create();
    baseline->by_command = by_command;
    baseline->has_python = python_is_in(view->profile) && !view->options.native;
    view->options.native = !baseline->has_python; /* which functions a JIT inlines differs from run to run */
    baseline->runs = (int64_t)profile_count_runs(view->profile);
    g_autoptr(GPtrArray) programs = programs_group(view->profile, (struct grouping){.by_command = by_command});
    for (unsigned i = 0; i < programs->len; i++) {
        const struct program *program = programs->pdata[i];
        if (programs_are_threaded(program->runs->pdata[0]))
            baseline->threaded = program->name;
        for (unsigned run = 0; run < program->runs->len; run++)
            if (!add_run(baseline_program(baseline, program->name), view, program->runs->pdata[run], partial, error))
                return NULL;
    }
    return g_steal_pointer(&baseline);
}
