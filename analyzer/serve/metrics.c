/* /metrics, in Prometheus's text format. docs/serve.md lists the series. */
#include "analyzer/base/words.h"
#include "analyzer/causes/hangs.h"
#include "analyzer/figures/locks.h"
#include "analyzer/figures/samples.h"
#include "analyzer/figures/sites.h"
#include "analyzer/memory/residence.h"
#include "analyzer/serve/request.h"

#include <inttypes.h>

enum { USUAL_TOP = 5, LABEL_COLUMNS = 200, MOST_COUNTERS = 1000, NO_METRIC = METRICS };

/* Adds the family's values for the view's one process to `series`, by the value of its label. */
typedef void family_reader(struct view *view, const struct metric *metric, GHashTable *series);

struct family {
    const char *name, *label; /* a counter's name ends in _total */
    int metric;
    family_reader *read; /* NULL for the one that the fleet measures */
    const char *help;
};

static const struct process *process_of(const struct view *view) {
    return view->profile->processes->pdata[0];
}

static void add_value(GHashTable *series, const char *label, int64_t value) {
    char *key = words_shorten(label, LABEL_COLUMNS);
    const int64_t *known = g_hash_table_lookup(series, key);
    value = quantity_add(value, known ? *known : 0);
    g_hash_table_insert(series, key, g_memdup2(&value, sizeof(value)));
}

static void read_total(struct view *view, const struct metric *metric, GHashTable *series) {
    add_value(series, "", samples_total(view, metric));
}

static void read_kinds(struct view *view, const struct metric *metric, GHashTable *series) {
    g_autoptr(GArray) samples = samples_of_view(view, metric);
    SAMPLES_EACH (samples, sample)
        add_value(series, kinds[sample->row->kind].name, sample->value);
}

/* There is no series for the rest: that would fall as a site entered the top. */
static void read_sites(struct view *view, const struct metric *metric, GHashTable *series) {
    g_autoptr(GPtrArray) sites = sites_of_metric(view, metric);
    for (unsigned i = 0; i < MIN(sites->len, (unsigned)view->options.top ?: USUAL_TOP); i++)
        add_value(series, ((const struct site *)sites->pdata[i])->place, ((const struct site *)sites->pdata[i])->value);
}

static void read_locks(struct view *view, const struct metric *metric G_GNUC_UNUSED, GHashTable *series) {
    g_autoptr(GPtrArray) locks = locks_summarise(view, true);
    for (unsigned i = 0; i < MIN(locks->len, (unsigned)view->options.top ?: USUAL_TOP); i++) {
        const struct lock_summary *lock = locks->pdata[i];
        add_value(series, lock->name, lock->wait_ns);
    }
}

static void read_parts(struct view *view, const struct metric *metric G_GNUC_UNUSED, GHashTable *series) {
    struct residence residence = residence_last(process_of(view));
    for (enum part part = 0; residence.point && part < PARTS; part++)
        add_value(series, parts[part].name, residence.bytes[part]);
}

static void read_deadlocks(struct view *view, const struct metric *metric G_GNUC_UNUSED, GHashTable *series) {
    g_autoptr(Hangs) hangs = hangs_find(view);
    add_value(series, "", hangs->deadlocks->len);
}

static void read_losses(struct view *view, const struct metric *metric G_GNUC_UNUSED, GHashTable *series) {
    add_value(series, "", 0);
    for (size_t i = 0; i < process_of(view)->loss_count; i++)
        add_value(series, "", process_of(view)->losses[i].count);
}

static const struct family families[] = {
    {"heap_live_bytes", NULL, METRIC_LIVE_BYTES, read_total, "Bytes allocated and not freed."},
    {"heap_live_blocks", NULL, METRIC_LIVE_COUNT, read_total, "Blocks allocated and not freed."},
    {"heap_peak_bytes", NULL, METRIC_PEAK_BYTES, read_total, "The most that was live at once."},
    {"mapped_bytes", NULL, METRIC_MAPPED_BYTES, read_total, "Anonymous memory that the program mapped itself."},
    {"resident_bytes", "part", NO_METRIC, read_parts, "Resident memory, by what holds it."},
    {"peak_pss_bytes", NULL, METRIC_PEAK_PSS_BYTES, NULL, "The most that all processes of its run had in RAM at once."},
    {"allocated_bytes_total", NULL, METRIC_ALLOC_BYTES, read_total, "Bytes allocated."},
    {"allocations_total", NULL, METRIC_ALLOC_COUNT, read_total, "Allocations."},
    {"lock_wait_seconds_total", NULL, METRIC_LOCK_WAIT, read_total, "Time that threads waited for locks."},
    {"lock_waits_total", NULL, METRIC_LOCK_WAIT_COUNT, read_total, "Waits for locks."},
    {"blocked_seconds_total", "kind", METRIC_BLOCKED, read_kinds, "Time that threads were blocked, idle or not."},
    {"deadlocks", NULL, METRIC_LOCK_WAIT_COUNT, read_deadlocks, "Cycles of threads that wait for each other now."},
    {"lost_records_total", NULL, NO_METRIC, read_losses, "Events that were dropped or lumped together."},
    {"site_live_bytes", "site", METRIC_LIVE_BYTES, read_sites, "Live bytes of the top sites."},
    {"site_allocated_bytes_total", "site", METRIC_ALLOC_BYTES, read_sites, "Bytes that the top sites allocated."},
    {"site_blocked_seconds_total", "site", METRIC_BLOCKED, read_sites, "Time blocked at the top sites."},
    {"top_lock_wait_seconds_total", "lock", METRIC_LOCK_WAIT, read_locks, "Time waited for the top locks."},
};

static bool is_counter(const struct family *family) {
    return g_str_has_suffix(family->name, "_total");
}

struct shown {
    int64_t value, base; /* the second is what earlier images of the process had */
    guint image;
};

/* A reading can be a little below the last, as when a wait that was going on has ended and been measured. */
static int64_t keep_rising(struct member *member, const char *image, const char *series, int64_t value) {
    member->counters = member->counters ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct shown *shown = g_hash_table_lookup(member->counters, series);
    if (!shown && g_hash_table_size(member->counters) >= MOST_COUNTERS)
        return value;
    if (!shown)
        g_hash_table_insert(member->counters, g_strdup(series), shown = g_new0(struct shown, 1));
    shown->base = shown->image == g_str_hash(image) ? shown->base : shown->value;
    shown->image = g_str_hash(image);
    return shown->value = MAX(shown->value, quantity_add(shown->base, value));
}

/* The text is printable already. */
static void add_label(GString *labels, const char *name, const char *text) {
    g_autoptr(GString) value = g_string_new(text);
    g_string_replace(value, "\\", "\\\\", 0);
    g_string_replace(value, "\"", "\\\"", 0);
    g_string_append_printf(labels, "%s%s=\"%s\"", labels->len ? "," : "", name, value->str);
}

static void add_series(GString *text, const struct family *family, struct fleet *fleet, struct view *view,
                       struct member *member, const char *own_labels) {
    const struct metric *metric = family->metric == NO_METRIC ? NULL : &metrics[family->metric];
    g_autoptr(GHashTable) series = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    int64_t pss_bytes = family->read ? 0 : fleet_peak_pss_bytes(fleet, member);
    if (pss_bytes)
        add_value(series, "", pss_bytes);
    if (family->read && (!metric || metric_recorded(metric, view->profile)))
        family->read(view, metric, series);
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(series), (GCompareFunc)g_strcmp0);
    for (const GList *key = keys; key; key = key->next) {
        g_autoptr(GString) labels = g_string_new(own_labels);
        g_autofree char *name = g_strconcat(family->name, " ", key->data, NULL);
        int64_t value = *(const int64_t *)g_hash_table_lookup(series, key->data);
        value = is_counter(family) ? keep_rising(member, process_of(view)->id, name, value) : value;
        if (family->label)
            add_label(labels, family->label, key->data);
        g_string_append_printf(text, labels->len ? "libprof_%s{%s} " : "libprof_%s%s ", family->name, labels->str);
        if (metric && metric->unit == UNIT_NS)
            g_string_append_printf(text, "%" PRId64 ".%09" PRId64 "\n", value / 1000000000, value % 1000000000);
        else
            g_string_append_printf(text, "%" PRId64 "\n", value);
    }
}

/* A scraper that asks for one process has its labels from /targets. */
static bool add_process(GString **texts, struct fleet *fleet, struct member *member, bool is_labelled) {
    if (!fleet_read_member(fleet, member))
        return false;
    g_autoptr(View) view = fleet_view(fleet, fleet->profile);
    g_autoptr(GString) labels = g_string_new(NULL);
    if (is_labelled) {
        g_string_printf(labels, "pid=\"%d\"", member->pid);
        add_label(labels, "program", member->program);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        add_series(texts[i], &families[i], fleet, view, member, labels->str);
    return true;
}

bool metrics_write(struct fleet *fleet, const struct request *request, FILE *out, GError **error) {
    g_autoptr(GPtrArray) members = fleet_list(fleet, request->pid, error);
    if (!members)
        return false;
    GString *texts[G_N_ELEMENTS(families)];
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++)
        texts[i] = g_string_new(NULL);
    int count = 0;
    POINTERS_EACH (struct member, members, member)
        count += add_process(texts, fleet, member, !request->pid);
    if (!request->pid)
        fprintf(out,
                "# HELP libprof_processes Processes that are served.\n# TYPE libprof_processes "
                "gauge\nlibprof_processes %d\n",
                count);
    for (size_t i = 0; i < G_N_ELEMENTS(families); i++) {
        const struct family *family = &families[i];
        if (texts[i]->len)
            fprintf(out, "# HELP libprof_%s %s\n# TYPE libprof_%s %s\n%s", family->name, family->help, family->name,
                    is_counter(family) ? "counter" : "gauge", texts[i]->str);
        g_string_free(texts[i], TRUE);
    }
    if (request->pid && !count)
        g_set_error(error, G_FILE_ERROR, FLEET_NOT_FOUND, "pid %d has ended", request->pid);
    return !request->pid || count;
}
