/* The rows of each metric: those of the whole run, and those of each step as --from and --to would cut it. */
#include "analyzer/base/progress.h"
#include "analyzer/causes/idle.h"
#include "analyzer/cut/cut.h"
#include "analyzer/figures/locks.h"
#include "analyzer/figures/samples.h"
#include "analyzer/render/page/data.h"
#include "analyzer/render/page/numbers.h"

#include <string.h>

/* After the metrics come the lists that the text makes of them. */
enum { STALLS = METRICS, IDLE, HOLDERS, PAGE_TABLES };

static const struct {
    const char *name, *title;
    enum metric_id metric;
} lists[] = {{"stalls", "Blocked time: stalls", METRIC_BLOCKED},
             {"idle", "Blocked time: idle", METRIC_BLOCKED},
             {"holders", "Holders", METRIC_LOCK_BLAME}};

struct page_row {
    guint step, node, thread, site, lock;
    int64_t values[SIDES];
};

struct idleness {
    int64_t blocked_ns, idle_ns;
};

struct tables {
    struct catalog *catalog;
    GArray *whole[PAGE_TABLES], *stepped[PAGE_TABLES];
    GHashTable *idleness; /* by site and thread, and by site alone */
};

static const struct metric *metric_of(int table) {
    return &metrics[table < METRICS ? table : (int)lists[table - METRICS].metric];
}

static bool has_locks(int table) {
    return strcmp(metric_of(table)->event, "locks") == 0;
}

/* How the steps of a stretch make up its figure. */
static const char *combination_of(const struct metric *metric) {
    if (metric_is_of_scan(metric) || metric_is_of_pools(metric) || metric == &metrics[METRIC_PINNED_BYTES])
        return "uncut";
    bool is_level = metric == &metrics[METRIC_LIVE_BYTES] || metric == &metrics[METRIC_LIVE_COUNT] ||
                    metric == &metrics[METRIC_MAPPED_BYTES];
    return metric->largest_process ? "peak" : is_level ? "last" : "sum";
}

static void take_samples(GArray *into, GArray *samples) {
    g_array_append_vals(into, samples->data, samples->len);
    g_array_unref(samples);
}

/* Every process's, where the text has only the largest one's, since the reader may choose another. */
static GArray *samples_of(const struct catalog *catalog, struct view *view, int table) {
    if (table == STALLS || table == IDLE)
        return samples_of_idleness(view, table == IDLE);
    if (table < METRICS && catalog->diff)
        return samples_of_view(view, &metrics[table]);
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    g_autoptr(GPtrArray) locks = table == HOLDERS ? locks_summarise(view, true) : g_ptr_array_new();
    POINTERS_EACH (const struct lock_summary, locks, lock)
        take_samples(samples, g_array_ref(lock->holders));
    PROCESSES_EACH (view->profile, process)
        if (table < METRICS)
            take_samples(samples, samples_of_process(view, process, &metrics[table]));
    return samples;
}

static void add_rows(GArray *rows, struct catalog *catalog, struct view *view, int table, guint step) {
    g_autoptr(GArray) samples = samples_of(catalog, view, table);
    size_t done = 0;
    SAMPLES_EACH (samples, sample) {
        const struct process *process = sample->thread->process;
        progress_show("Naming stacks", done++, samples->len);
        struct page_row row = {step,
                               catalog_node(catalog, view, process, sample->stack),
                               catalog_thread(catalog, view, sample->thread),
                               catalog_site(catalog, view, process, sample->stack, sample->row->kind),
                               has_locks(table) && !catalog->diff
                                   ? catalog_lock(catalog, locks_name(view, process, sample->row->lock))
                                   : 0,
                               .values = {0}};
        row.values[catalog->diff && view == catalog->diff->views[OLD] ? OLD : NEW] = sample->value;
        g_array_append_val(rows, row);
    }
}

static struct idleness *idleness_of(struct tables *tables, const struct page_row *row, bool of_thread) {
    void *key = GSIZE_TO_POINTER((gsize)row->site << 32 | (of_thread ? row->thread + 1 : 0));
    struct idleness *found = g_hash_table_lookup(tables->idleness, key);
    if (!found)
        g_hash_table_insert(tables->idleness, key, found = g_new0(struct idleness, 1));
    return found;
}

/* One step is too little to tell idleness by, so each site of a thread is as idle as in the whole run. */
static void divide_blocked(struct tables *tables) {
    for (int of_thread = 0; of_thread <= 1; of_thread++) {
        ARRAY_EACH (const struct page_row, tables->whole[METRIC_BLOCKED], row)
            idleness_of(tables, row, of_thread)->blocked_ns += row->values[NEW];
        ARRAY_EACH (const struct page_row, tables->whole[IDLE], row)
            idleness_of(tables, row, of_thread)->idle_ns += row->values[NEW];
    }
    ARRAY_EACH (const struct page_row, tables->stepped[METRIC_BLOCKED], row) {
        const struct idleness *known = idleness_of(tables, row, idleness_of(tables, row, true)->blocked_ns > 0);
        struct page_row idle = *row, stall = *row;
        stall.values[NEW] -= idle.values[NEW] = quantity_scale(row->values[NEW], known->idle_ns, known->blocked_ns);
        g_array_append_vals(tables->stepped[IDLE], &idle, idle.values[NEW] > 0);
        g_array_append_vals(tables->stepped[STALLS], &stall, stall.values[NEW] > 0);
    }
}

static void add_step(struct tables *tables, struct view *whole, struct steps steps, int step) {
    int64_t from_ns = steps.start_ns + step * steps.step_ns, to_ns = MIN(from_ns + steps.step_ns, steps.end_ns);
    g_autoptr(Profile) profile = cut_to_stretch(profile_whole(whole->profile), from_ns, to_ns, NULL);
    if (!profile)
        return;
    g_autoptr(View) view = view_create_like(profile, whole);
    for (int table = 0; table < PAGE_TABLES; table++)
        if (table != STALLS && table != IDLE && tables->whole[table]->len + metric_is_of_memory(metric_of(table)) &&
            !metric_of(table)->is_total && strcmp(combination_of(metric_of(table)), "uncut") != 0)
            add_rows(tables->stepped[table], tables->catalog, view, table, (guint)step);
    catalog_forget_view(tables->catalog);
}

struct steps html_steps(const struct profile *profile) {
    enum { MOST_STEPS = 100, LEAST_STEPS = 4, MOST_WORK = 2000000 };
    struct steps steps = {INT64_MAX, .step_ns = 1000000};
    size_t work = 1;
    PROCESSES_EACH (profile, process) {
        steps.start_ns = MIN(steps.start_ns, process->offset_ns + process->from_ns);
        steps.end_ns = MAX(steps.end_ns, process->offset_ns + process->to_ns);
        work = MAX(work, process->stack_count);
    }
    int64_t span_ns = steps.end_ns - steps.start_ns, most = (int64_t)CLAMP(MOST_WORK / work, LEAST_STEPS, MOST_STEPS);
    for (int round = 0; span_ns / most > steps.step_ns; round++) /* 1, 2, 5, 10 and so on */
        steps.step_ns = round % 3 == 1 ? steps.step_ns / 2 * 5 : steps.step_ns * 2;
    steps.count = profile->is_delta ? 0 : (int)((span_ns + steps.step_ns - 1) / steps.step_ns);
    return steps;
}

static int compare_keys(const void *left, const void *right) {
    const struct page_row *a = left, *b = right;
    return quantity_descending(b->step, a->step) ?: quantity_descending(b->node, a->node)
           ?: quantity_descending(b->thread, a->thread) ?: quantity_descending(b->site, a->site)
           ?: quantity_descending(b->lock, a->lock);
}

/* Takes the rows. Nodes are written as differences, which compress better. */
static json_t *write_rows(GArray *rows, bool has_steps, bool has_lock, bool has_before) {
    enum { COLUMNS = 7 };
    static const char *const names[COLUMNS] = {"node", "thread", "site", "value", "step", "lock", "before"};
    const bool is_there[COLUMNS] = {true, true, true, true, has_steps, has_lock, has_before};
    GString *columns[COLUMNS];
    for (int i = 0; i < COLUMNS; i++)
        columns[i] = is_there[i] ? numbers_create() : NULL;
    g_array_sort(rows, compare_keys);
    const struct page_row *all = (const void *)rows->data;
    for (guint next = 0, last_node = 0; next < rows->len;) {
        struct page_row row = all[next];
        while (++next < rows->len && !compare_keys(&row, &all[next]))
            for (enum side side = OLD; side < SIDES; side++)
                row.values[side] = quantity_add(row.values[side], all[next].values[side]);
        const int64_t cells[COLUMNS] = {
            (int64_t)row.node - last_node, row.thread, row.site, row.values[NEW], row.step, row.lock, row.values[OLD]};
        for (int i = 0; i < COLUMNS; i++)
            if (columns[i])
                numbers_add(columns[i], cells[i]);
        last_node = row.node;
    }
    g_array_unref(rows);
    json_t *object = json_object();
    for (int i = 0; i < COLUMNS; i++)
        if (columns[i])
            json_object_set_new(object, names[i], numbers_finish(columns[i]));
    return object;
}

/* What only one side recorded would read as new or gone. */
bool html_is_recorded(const struct diff *diff, const struct view *view, const struct metric *metric) {
    return metric_recorded(metric, view->profile) && (!diff || metric_recorded(metric, diff->views[OLD]->profile));
}

static json_t *write_table(struct tables *tables, struct view *view, int table) {
    const struct metric *metric = metric_of(table);
    const struct diff *diff = tables->catalog->diff;
    return json_pack(
        "{ss ss ss ss ss ss sb sb ss so so}", "name", table < METRICS ? metric->name : lists[table - METRICS].name,
        "title", table < METRICS ? metric->title : lists[table - METRICS].title, "metric", metric->name, "description",
        metric->description, "event", metric->event, "unit", html_unit(metric->unit), "recorded",
        html_is_recorded(diff, view, metric), "ofLargest", metric->largest_process, "combination",
        combination_of(metric), "whole", write_rows(tables->whole[table], false, has_locks(table), diff), "stepped",
        write_rows(tables->stepped[table], true, has_locks(table), false));
}

json_t *html_tables(struct catalog *catalog, struct view *view, struct steps steps) {
    g_autoptr(GHashTable) idleness = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct tables tables = {catalog, .idleness = idleness};
    const struct diff *diff = catalog->diff;
    for (int table = 0; table < PAGE_TABLES; table++) {
        tables.whole[table] = g_array_new(FALSE, FALSE, sizeof(struct page_row));
        tables.stepped[table] = g_array_new(FALSE, FALSE, sizeof(struct page_row));
    }
    /* The new side goes first, so that functions have today's files. */
    for (int side = NEW; side >= (diff ? OLD : NEW); side--)
        for (int table = 0; table < (diff ? METRICS : PAGE_TABLES); table++)
            if (!metric_of(table)->is_total && (!diff || html_is_recorded(diff, view, metric_of(table))))
                add_rows(tables.whole[table], catalog, diff ? diff->views[side] : view, table, 0);
    for (int step = 0; step < steps.count; step++)
        add_step(&tables, view, steps, step);
    divide_blocked(&tables);
    json_t *list = json_array();
    for (int table = 0; table < PAGE_TABLES; table++) {
        g_autoptr(json_t) object = write_table(&tables, view, table);
        if (!metric_of(table)->is_total)
            json_array_append(list, object);
    }
    return list;
}
