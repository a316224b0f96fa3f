/* The rows of each metric: those of the whole run, and those of each step as --from and --to would cut it. */
#include "analyzer/base/progress.h"
#include "analyzer/cut/cut.h"
#include "analyzer/figures/locks.h"
#include "analyzer/figures/samples.h"
#include "analyzer/profile/timeline.h"
#include "analyzer/render/page/data.h"
#include "analyzer/render/page/numbers.h"

#include <string.h>

/* After the metrics come the lists that the text makes of them. */
enum { STALLS = METRICS, IDLE, LOCK_STALLS, HOLDERS, PAGE_TABLES };

static const struct {
    const char *name, *title;
    enum metric_id metric;
} lists[] = {{"stalls", "Blocked time: stalls", METRIC_BLOCKED},
             {"idle", "Blocked time: idle", METRIC_BLOCKED},
             {"lock-stalls", "Blocked time: stalls on locks", METRIC_BLOCKED},
             {"holders", "Holders", METRIC_LOCK_BLAME}};

enum { WHOLE = -1 }; /* in place of a step */

struct page_row {
    int step;
    guint node, thread, site, lock;
    bool is_carried; /* it counts waits that the step before has too */
    int64_t values[SIDES];
};

struct tables {
    struct catalog *catalog;
    GArray *rows[PAGE_TABLES];
    bool is_stepped[PAGE_TABLES];
    json_t *pieces;
};

static const struct metric *metric_of(int table) {
    return &metrics[table < METRICS ? table : (int)lists[table - METRICS].metric];
}

static bool has_locks(int table) {
    return strcmp(metric_of(table)->event, "locks") == 0;
}

/* How the steps of a stretch make up its figure; js/types.js describes each. */
enum combination { SUM, FITTED, LAST, PEAK, UNCUT };

static const char *const combination_names[] = {"sum", "fitted", "last", "peak", "uncut"};

static enum combination combination_of(const struct profile *profile, const struct metric *metric) {
    enum table table = metric->sources[0].table;
    if (metric_is_of_scan(metric) || metric_is_of_pools(metric) || table == TABLE_CYCLES || table == TABLE_COPIED)
        return UNCUT;
    if (metric == &metrics[METRIC_LIVE_BYTES] || metric == &metrics[METRIC_LIVE_COUNT] || table == TABLE_MAPPINGS ||
        table == TABLE_PINNED)
        return LAST;
    PROCESSES_EACH (profile, process)
        if (table == TABLE_HOLDERS || (table == TABLE_CPU_TIME && process_has_event(process, "wall")))
            return FITTED;
    return metric->largest_process ? PEAK : SUM;
}

static void take_samples(GArray *into, GArray *samples) {
    g_array_append_vals(into, samples->data, samples->len);
    g_array_unref(samples);
}

/* Every process's, where the text has only the largest one's, since the reader may choose another. */
static GArray *samples_of(const struct catalog *catalog, struct view *view, int table) {
    if (table == STALLS || table == IDLE)
        return samples_of_idleness(view, table == IDLE);
    if (table == LOCK_STALLS)
        return samples_of_lock_stalls(view);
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

static void add_rows(GArray *rows, struct catalog *catalog, struct view *view, int table, int step) {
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
        bool is_carried = step != WHOLE && table == METRIC_LOCK_WAIT_COUNT && sample->row->began_before;
        row.values[catalog->diff && view == catalog->diff->views[OLD] ? OLD : NEW] = sample->value - is_carried;
        g_array_append_vals(rows, &row, sample->value > is_carried);
        row.is_carried = true;
        row.values[NEW] = 1;
        g_array_append_vals(rows, &row, is_carried);
    }
}

/* Before any filter, as a cut chooses its peak. */
static int64_t height_of(const struct process *process, const struct metric *metric) {
    int64_t bytes = 0;
    ROWS_EACH (process, metric->sources[0].table, row)
        bytes += G_STRUCT_MEMBER(int64_t, row, metric->sources[0].offset);
    return bytes;
}

static json_t *describe_piece(struct catalog *catalog, struct view *view, const struct process *process, int step) {
    uint32_t recorded = 0, unknown = 0, missed = 0, threadless = 0;
    const struct process *uncut = profile_find_process(profile_whole(view->profile), process);
    json_t *heights = json_object();
    for (int id = 0; id < METRICS; id++) {
        const struct metric *metric = &metrics[id];
        recorded |= samples_process_known(view, process, metric) ? METRIC_BIT(id) : 0;
        unknown |= view_can_show_of(view, process, metric) ? 0 : METRIC_BIT(id);
        missed |= metric_missed_because(metric, process) ? METRIC_BIT(id) : 0;
        threadless |= metric->has_no_threads || !metric_survives_cut(metric, process, true) ? METRIC_BIT(id) : 0;
        if (metric->largest_process)
            json_object_set_new(heights, metric->name, json_integer(height_of(process, metric)));
    }
    return json_pack("{si si si si si si so sI sI sI}", "process", catalog_process(catalog, process), "step", step,
                     "recorded", recorded, "unknown", unknown, "missed", missed, "threadless", threadless, "heights",
                     heights, "from_period_ns", (json_int_t)process->cut.from_period_ns, "to_period_ns",
                     (json_int_t)process->cut.to_period_ns, "levels_ns",
                     (json_int_t)timeline_resolution_ns(uncut, process->from_ns, process->to_ns));
}

static void add_pieces(struct tables *tables, struct view *view, int step) {
    PROCESSES_EACH (view->profile, process)
        json_array_append_new(tables->pieces, describe_piece(tables->catalog, view, process, step));
}

static void add_step(struct tables *tables, struct view *whole, struct steps steps, int step) {
    int64_t from_ns = steps.start_ns + step * steps.step_ns, to_ns = MIN(from_ns + steps.step_ns, steps.end_ns);
    g_autoptr(Profile) profile = cut_to_stretch(profile_whole(whole->profile), from_ns, to_ns, NULL);
    if (!profile)
        return;
    g_autoptr(View) view = view_create_like(profile, whole);
    for (int table = 0; table < PAGE_TABLES; table++)
        if (tables->is_stepped[table])
            add_rows(tables->rows[table], tables->catalog, view, table, step);
    add_pieces(tables, view, step);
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
           ?: quantity_descending(b->lock, a->lock) ?: a->is_carried - b->is_carried;
}

/* Takes the rows. Nodes are written as differences, which compress better. */
static json_t *write_rows(GArray *rows, bool has_lock, bool has_carried, bool has_before) {
    enum { COLUMNS = 8 };
    static const char *const names[COLUMNS] = {"node", "thread", "site", "value", "step", "lock", "carried", "before"};
    const bool is_there[COLUMNS] = {true, true, true, true, true, has_lock, has_carried, has_before};
    GString *columns[COLUMNS];
    for (int i = 0; i < COLUMNS; i++)
        columns[i] = is_there[i] ? g_string_new(NULL) : NULL;
    g_array_sort(rows, compare_keys);
    const struct page_row *all = (const void *)rows->data;
    for (guint next = 0, last_node = 0; next < rows->len;) {
        struct page_row row = all[next];
        while (++next < rows->len && !compare_keys(&row, &all[next]))
            for (enum side side = OLD; side < SIDES; side++)
                row.values[side] = quantity_add(row.values[side], all[next].values[side]);
        const int64_t cells[COLUMNS] = {(int64_t)row.node - last_node,
                                        row.thread,
                                        row.site,
                                        row.values[NEW],
                                        row.step,
                                        row.lock,
                                        row.is_carried,
                                        row.values[OLD]};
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

static json_t *write_table(struct tables *tables, struct view *view, int table) {
    const struct metric *metric = metric_of(table);
    const struct diff *diff = tables->catalog->diff;
    bool is_recorded = metric_recorded(metric, profile_whole(view->profile)) &&
                       (!diff || metric_recorded(metric, profile_whole(diff->views[OLD]->profile)));
    return json_pack("{ss ss ss si ss ss ss sb sb ss so}", "name",
                     table < METRICS ? metric->name : lists[table - METRICS].name, "title",
                     table < METRICS ? metric->title : lists[table - METRICS].title, "metric", metric->name, "bit",
                     METRIC_BIT(metric - metrics), "description", metric->description, "event", metric->event, "unit",
                     html_unit(metric->unit), "recorded", is_recorded, "ofLargest", metric->largest_process,
                     "combination", combination_names[combination_of(view->profile, metric)], "rows",
                     write_rows(tables->rows[table], has_locks(table), table == METRIC_LOCK_WAIT_COUNT, diff));
}

/* No step has a time that the whole lacks. A level of memory, though, may be gone by the end. */
static bool is_stepped(struct view *view, const struct metric *metric) {
    return !metric->is_total && combination_of(view->profile, metric) != UNCUT &&
           (metric_is_of_memory(metric) ? metric_recorded(metric, profile_whole(view->profile))
                                        : samples_total(view, metric) > 0);
}

json_t *html_tables(struct catalog *catalog, struct view *view, struct steps steps) {
    struct tables tables = {catalog, .pieces = json_array()};
    const struct diff *diff = catalog->diff;
    for (int table = 0; table < PAGE_TABLES; table++) {
        tables.rows[table] = g_array_new(FALSE, FALSE, sizeof(struct page_row));
        tables.is_stepped[table] = steps.count && is_stepped(view, metric_of(table));
    }
    /* The new side goes first, so that functions have today's files. */
    for (int side = NEW; side >= (diff ? OLD : NEW); side--) {
        struct view *own = diff ? diff->views[side] : view;
        for (int table = 0; table < (diff ? METRICS : PAGE_TABLES); table++)
            if (!metric_of(table)->is_total && (!diff || diff_compares(diff, metric_of(table))))
                add_rows(tables.rows[table], catalog, own, table, WHOLE);
        add_pieces(&tables, own, WHOLE);
    }
    for (int step = 0; step < steps.count; step++)
        add_step(&tables, view, steps, step);
    json_t *list = json_array();
    for (int table = 0; table < PAGE_TABLES; table++) {
        g_autoptr(json_t) object = write_table(&tables, view, table);
        if (!metric_of(table)->is_total)
            json_array_append(list, object);
    }
    return json_pack("{so so}", "tables", list, "pieces", tables.pieces);
}
