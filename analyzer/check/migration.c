/* A stack of nothing but wrappers is charged to its innermost one, so any baseline may name a wrapper. That one must
 * not take over the other stacks that pass through it. A name is therefore kept only if it has lost some of its cost,
 * and keeping it brings that cost nearer to the stored one. */
#include "analyzer/check/migration.h"

#include "analyzer/base/words.h"
#include "analyzer/diff/changes.h"

struct inquiry {
    struct view *today;
    const struct baseline_program *before;
    const GPtrArray *processes;
};

/* Keeps a function whose stored amount is above the geometric mean of what it allocates in the two views. Its part of a
 * peak or of the leaks is at most what it allocates. */
static void keep_functions(GHashTable *kept, const struct inquiry *inquiry, struct view *trial, enum metric_id id) {
    g_auto(Figure) figure = figure_measure(inquiry->today, inquiry->processes, &metrics[id], &(struct scope){0});
    g_auto(Changes) changes = {0};
    changes_add(&changes, OLD, inquiry->today, figure.samples, NULL, NULL);
    changes_add(&changes, NEW, trial, figure.samples, NULL, NULL);
    for (enum compared index = 0; index < COMPARED; index++) {
        if (baseline_metric(index)->unit != metrics[id].unit)
            continue;
        GHashTableIter at;
        g_hash_table_iter_init(&at, inquiry->before->figures[index].functions);
        for (void *name, *amount; g_hash_table_iter_next(&at, &name, &amount);) {
            const int64_t *values = changes_entry(&changes, name)->values;
            double stored = (double)*(int64_t *)amount;
            if ((double)values[OLD] * (double)values[NEW] < stored * stored)
                g_hash_table_add(kept, name);
        }
    }
}

/* The callers of leaks have no amounts of their own. */
static void keep_leak_sites(GHashTable *kept, const struct inquiry *inquiry) {
    g_auto(Figure) figure =
        figure_measure(inquiry->today, inquiry->processes, &metrics[METRIC_LEAK_BYTES], &(struct scope){0});
    g_autoptr(GHashTable) sites = baseline_collect_sites(inquiry->today, figure.samples);
    GHashTableIter at;
    g_hash_table_iter_init(&at, inquiry->before->leak_sites);
    for (void *name, *site; g_hash_table_iter_next(&at, &name, &site);) {
        if (baseline_site(sites, name)->bytes >= ((struct baseline_site *)site)->bytes)
            continue;
        g_auto(GStrv) functions = g_strsplit(name, " < ", 2);
        for (char **function = functions; *function; function++)
            g_hash_table_add(kept, (void *)words_intern_exact(*function));
    }
}

static struct migration improve(const struct inquiry *inquiry, struct view *trial) {
    struct migration migration = {view_create_like(trial->profile, inquiry->today), g_hash_table_new(NULL, NULL)};
    keep_functions(migration.kept_sites, inquiry, trial, METRIC_ALLOC_BYTES);
    keep_functions(migration.kept_sites, inquiry, trial, METRIC_ALLOC_COUNT);
    keep_leak_sites(migration.kept_sites, inquiry);
    migration.view->options.kept_sites = migration.kept_sites;
    return migration;
}

struct migration migration_create(struct view *view, const struct baseline_program *before,
                                  const GPtrArray *processes) {
    const struct inquiry inquiry = {view, before, processes};
    g_auto(Migration) all_that_lost = improve(&inquiry, view);
    return improve(&inquiry, all_that_lost.view);
}

void migration_deinit(struct migration *migration) {
    view_destroy(migration->view);
    g_hash_table_unref(migration->kept_sites);
}
