#include "analyzer/check/culprits.h"

#include "analyzer/base/words.h"
#include "analyzer/check/cycles.h"
#include "analyzer/check/programs.h"
#include "analyzer/figures/samples.h"
#include "analyzer/figures/sites.h"

#include <string.h>

enum { USUAL_CULPRITS = 5, PATH_DEPTH = 5 };

const struct metric *culprits_metric(const struct metric *metric) {
    return metric->is_total ? &metrics[METRIC_PEAK_TOTAL_BYTES] : metric;
}

GArray *culprits_samples(struct view *view, const struct metric *metric, const struct figure *figure) {
    if (!metric->is_total || !figure->samples->len)
        return g_array_ref(figure->samples);
    const struct process *largest = g_array_index(figure->samples, struct sample, 0).thread->process;
    const char *run = largest->run;
    PROCESSES_EACH (view->profile, process)
        if (metric->is_of_run && process->run == run && process->peaks.joint_bytes > largest->peaks.joint_bytes)
            largest = process;
    return samples_of_process(view, largest, culprits_metric(metric));
}

void culprits_rank(struct result *result, struct changes *changes) {
    g_autoptr(GPtrArray) ranked = changes_rank(changes);
    for (unsigned i = 0; i < ranked->len && change_difference(ranked->pdata[i]) > 0; i++)
        g_array_append_vals(result->culprits, &(struct culprit){.change = *(struct change *)ranked->pdata[i]}, 1);
}

static bool is_lost_with_cycle(const struct result *result, const struct sample *sample) {
    return result->kind == RESULT_LIMIT && result->metric->sources[0].table == TABLE_LEAKS && sample->row->cycle;
}

static struct sample move_to_cycle(struct sample sample) {
    const struct row *row = sample.row;
    sample.stack = row->leaks.cycle_count || row->other_stack == NONE ? row->stack : row->other_stack;
    return sample;
}

static int compare_values(const void *left, const void *right) {
    return quantity_descending(((const struct culprit *)left)->change.values[NEW],
                               ((const struct culprit *)right)->change.values[NEW]);
}

void culprits_rank_samples(struct result *result, struct view *view, const GArray *samples) {
    g_autoptr(GArray) plain = g_array_new(FALSE, FALSE, sizeof(struct sample));
    g_autoptr(GArray) cyclic = g_array_new(FALSE, FALSE, sizeof(struct sample));
    SAMPLES_EACH (samples, sample) {
        if (is_lost_with_cycle(result, sample))
            g_array_append_vals(cyclic, (struct sample[]){move_to_cycle(*sample)}, 1);
        else
            g_array_append_vals(plain, sample, 1);
    }
    g_auto(Changes) changes = {0};
    changes_add(&changes, NEW, view, plain, NULL, NULL);
    culprits_rank(result, &changes);
    g_autoptr(GPtrArray) sites = sites_rank(view, cyclic);
    POINTERS_EACH (const struct site, sites, site) {
        struct culprit culprit = {
            {names_lasting(site->location), .values[NEW] = site->value, .location = site->location}, .in_cycle = true};
        g_array_append_val(result->culprits, culprit);
    }
    g_array_sort(result->culprits, compare_values);
}

/* "handle (server.c:40) < main (server.c:90)", or NULL if the site has no caller. */
static const char *describe_path(struct view *view, const struct sample *sample) {
    const struct location *path[PATH_DEPTH];
    const char *places[PATH_DEPTH] = {0};
    size_t count = view_site_path(view, sample->thread->process, sample->stack, path, PATH_DEPTH);
    for (size_t i = 1; i < count; i++)
        places[i - 1] = view_place(view, path[i]);
    g_autofree char *text = g_strjoinv(" < ", (char **)places);
    return count > 1 ? words_intern_exact(text) : NULL;
}

static bool is_culprits(const struct result *result, const struct culprit *culprit, struct view *view,
                        const struct sample *sample) {
    const struct location *site = view_site(view, sample->thread->process, sample->stack);
    if (names_lasting(site) != culprit->change.name || is_lost_with_cycle(result, sample) != culprit->in_cycle)
        return false;
    if (culprit->in_cycle)
        return site->line == culprit->change.location->line;
    return result->kind != RESULT_LEAK_SITES ||
           (site->line == culprit->change.location->line && programs_leak_site(view, sample).caller == culprit->caller);
}

static void find_callers(const struct result *result, struct culprit *culprit, struct view *view,
                         const GArray *samples) {
    g_auto(Changes) paths = {0};
    SAMPLES_EACH (samples, sample) {
        struct sample blamed = is_lost_with_cycle(result, sample) ? move_to_cycle(*sample) : *sample;
        const char *path = is_culprits(result, culprit, view, &blamed) ? describe_path(view, &blamed) : NULL;
        if (path)
            changes_entry(&paths, path)->values[NEW] += sample->value;
    }
    g_autoptr(GPtrArray) ranked = changes_rank(&paths);
    for (unsigned i = 0; i < MIN(ranked->len, CULPRIT_PATHS); i++) {
        const struct change *path = ranked->pdata[i];
        culprit->paths[culprit->path_count++] = (struct caller_path){path->name, path->values[NEW]};
    }
}

void culprits_finish(struct result *result, struct view *view, const GArray *samples) {
    unsigned kept = MIN(result->culprits->len, (unsigned)view->options.top ?: USUAL_CULPRITS);
    result->more_culprits = result->culprits->len - kept;
    g_array_set_size(result->culprits, kept);
    for (unsigned i = 0; i < kept; i++)
        find_callers(result, &g_array_index(result->culprits, struct culprit, i), view, samples);
    cycles_describe(result, view, samples, (unsigned)view->options.top ?: USUAL_CULPRITS);
}
