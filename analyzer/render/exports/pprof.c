/* --pprof. */
#include "analyzer/figures/samples.h"
#include "analyzer/render/export.h"
#include "analyzer/render/exports/pprof_writer.h"
#include "analyzer/render/formats.h"

struct sample_type {
    enum metric_id metric;
    const char *name;
    const char *family; /* types that tools expect to find together; also the period's type */
};

static const struct sample_type sample_types[] = {
    {METRIC_ALLOC_COUNT, "alloc_objects", "space"},
    {METRIC_ALLOC_BYTES, "alloc_space", "space"},
    {METRIC_LIVE_COUNT, "inuse_objects", "space"},
    {METRIC_LIVE_BYTES, "inuse_space", "space"},
    {METRIC_PEAK_BYTES, "peak_space", "peak"},
    {METRIC_LEAK_COUNT, "leak_objects", "leak"},
    {METRIC_LEAK_BYTES, "leak_space", "leak"},
    {METRIC_TEMP_COUNT, "temp_objects", "temp"},
    {METRIC_MAPPED_BYTES, "mapped_space", "mapped"},
    {METRIC_POOL_ALLOC_BYTES, "pool_alloc_space", "pool"},
    {METRIC_POOL_LIVE_BYTES, "pool_inuse_space", "pool"},
    {METRIC_LOCK_WAIT_COUNT, "contentions", "contentions"},
    {METRIC_LOCK_WAIT, "delay", "contentions"},
    {METRIC_LOCK_BLAME, "lock_blame", "lock_blame"},
    {METRIC_WAKE_BLAME, "wake_blame", "wake_blame"},
    {METRIC_BLOCKED, "blocked", "blocked"},
    {METRIC_CPU, "cpu", "cpu"},
    {METRIC_WALL, "wall", "wall"},
    {METRIC_PEAK_TOTAL_BYTES, "peak_total_space", "peak_total"},
    {METRIC_PEAK_RSS_BYTES, "peak_rss", "peak_rss"},
    {METRIC_PEAK_PSS_BYTES, "peak_pss", "peak_pss"},
    {METRIC_LOCK_ORDER_CYCLES, "lock_order_cycles", "lock_order"},
    {METRIC_LEAK_ROOT_BYTES, "leak_root_space", "leak_root"},
    {METRIC_RETAINED_BYTES, "retained_space", "retained"},
    {METRIC_PINNED_BYTES, "pinned_space", "pinned"},
    {METRIC_COPY_ON_WRITE_BYTES, "copy_on_write_space", "copy_on_write"},
};
G_STATIC_ASSERT(G_N_ELEMENTS(sample_types) == METRICS);

static void add_type(struct pprof *pprof, struct view *view, const struct sample_type *type) {
    const struct metric *metric = &metrics[type->metric];
    pprof_add_type(pprof, type->name, metric->unit);
    g_autoptr(GArray) samples = samples_of_view(view, metric);
    SAMPLES_EACH (samples, sample)
        pprof_add_value(pprof, export_call(view, metric, sample), view_thread_label(view, sample->thread),
                        sample->value);
}

/* With --metric, that metric's family; otherwise all that was recorded by thread. */
bool render_pprof(struct view *view, FILE *out, GError **error G_GNUC_UNUSED) {
    struct pprof *pprof = pprof_create(view);
    const struct sample_type *shown = sample_types, *end = sample_types + METRICS;
    while (&metrics[shown->metric] != view->metric)
        shown++;
    for (const struct sample_type *type = sample_types; type < end; type++) {
        bool recorded = metric_recorded(&metrics[type->metric], view->profile) &&
                        !metrics[type->metric].has_no_threads && !metrics[type->metric].at_root;
        bool is_wanted = g_str_equal(type->family, shown->family) || (recorded && !view->options.metric);
        if (type == shown || (is_wanted && view_can_show(view, &metrics[type->metric])))
            add_type(pprof, view, type);
    }
    /* The same for each member of a family, since pprof merges only files whose period types agree. */
    const struct sample_type *period = shown;
    while (period + 1 < end && g_str_equal(period[1].family, shown->family))
        period++;
    enum unit unit = period->metric == METRIC_LOCK_WAIT ? UNIT_COUNT : metrics[period->metric].unit;
    pprof_finish(pprof, &(struct pprof_facts){shown->name, period->family, unit, 1, 0}, out);
    return true;
}
