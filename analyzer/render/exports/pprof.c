/* pprof's profile.proto, gzipped. Fields may come in any order, so each function, location and string is written
 * when it is first needed. */
#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"
#include "analyzer/render/export.h"
#include "analyzer/render/exports/protobuf.h"
#include "analyzer/render/formats.h"
#include "analyzer/render/gzip.h"
#include "analyzer/render/numbering.h"

#include <string.h>

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME_NANOS = 9,
    PROFILE_DURATION_NANOS = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_DEFAULT_SAMPLE_TYPE = 14
};
enum { VALUE_TYPE_NAME = 1, VALUE_TYPE_UNIT = 2 };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES = 2, SAMPLE_LABEL = 3 };
enum { LABEL_KEY = 1, LABEL_TEXT = 2 };
enum { MAPPING_ID = 1, MAPPING_FILE = 5, MAPPING_BUILD_ID = 6, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_INLINES = 10 };
enum { LOCATION_ID = 1, LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER = 2 };
enum { FUNCTION_ID = 1, FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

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
    {METRIC_LOCK_ORDER_CYCLES, "lock_order_cycles", "lock_order"},
    {METRIC_LEAK_ROOT_BYTES, "leak_root_space", "leak_root"},
    {METRIC_RETAINED_BYTES, "retained_space", "retained"},
    {METRIC_PINNED_BYTES, "pinned_space", "pinned"},
};
G_STATIC_ASSERT(G_N_ELEMENTS(sample_types) == METRICS);

struct pprof {
    struct view *view;
    GByteArray *out;
    struct numbering *strings, *mappings, *functions, *samples;
    GArray *location_written; /* bool, by the location's id */
    GArray *values;           /* int64_t[METRICS], by sample */
    size_t type_count;
};

static guint string_index(struct pprof *pprof, const char *text) {
    bool is_new;
    guint index = numbering_add(pprof->strings, words_intern_exact(text), NULL, &is_new);
    if (is_new)
        protobuf_put_bytes(pprof->out, PROFILE_STRING, text, strlen(text));
    return index;
}

static guint mapping_id(struct pprof *pprof, const struct module *module) {
    bool is_new;
    guint id = numbering_add(pprof->mappings, module, NULL, &is_new) + 1;
    if (is_new) {
        GByteArray *mapping = g_byte_array_new();
        protobuf_put_number(mapping, MAPPING_ID, id);
        protobuf_put_number(mapping, MAPPING_FILE, string_index(pprof, words_intern(module->path)));
        protobuf_put_number(mapping, MAPPING_BUILD_ID, string_index(pprof, module->build_id));
        /* Without these flags pprof looks for the binary, to name the frames again. */
        for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
            protobuf_put_number(mapping, field, 1);
        protobuf_put_message(pprof->out, PROFILE_MAPPING, mapping);
    }
    return id;
}

static guint function_id(struct pprof *pprof, const struct location *location) {
    const char *name = view_function_label(pprof->view, location->function);
    bool is_new;
    guint id = numbering_add(pprof->functions, name, location->file, &is_new) + 1;
    if (is_new) {
        GByteArray *function = g_byte_array_new();
        protobuf_put_number(function, FUNCTION_ID, id);
        protobuf_put_number(function, FUNCTION_NAME, string_index(pprof, name));
        protobuf_put_number(function, FUNCTION_FILE, string_index(pprof, location->file ? location->file : ""));
        protobuf_put_message(pprof->out, PROFILE_FUNCTION, function);
    }
    return id;
}

static guint location_id(struct pprof *pprof, const struct location *location) {
    bool *written = numbering_slot(pprof->location_written, location->id);
    if (!*written) {
        *written = true;
        GByteArray *line = g_byte_array_new(), *message = g_byte_array_new();
        protobuf_put_number(line, LINE_FUNCTION, function_id(pprof, location));
        protobuf_put_number(line, LINE_NUMBER, (uint64_t)location->line);
        protobuf_put_number(message, LOCATION_ID, location->id + 1);
        protobuf_put_number(message, LOCATION_MAPPING, location->module ? mapping_id(pprof, location->module) : 0);
        protobuf_put_message(message, LOCATION_LINE, line);
        protobuf_put_message(pprof->out, PROFILE_LOCATION, message);
    }
    return location->id + 1;
}

static void put_label(struct pprof *pprof, GByteArray *sample, const char *key, const char *text) {
    GByteArray *label = g_byte_array_new();
    protobuf_put_number(label, LABEL_KEY, string_index(pprof, key));
    protobuf_put_number(label, LABEL_TEXT, string_index(pprof, text));
    protobuf_put_message(sample, SAMPLE_LABEL, label);
}

static void put_sample(struct pprof *pprof, const struct call *call, const char *thread, const int64_t *values) {
    GByteArray *sample = g_byte_array_new(), *locations = g_byte_array_new(), *amounts = g_byte_array_new();
    for (; call; call = call->caller)
        protobuf_put_varint(locations, location_id(pprof, call->location));
    for (size_t type = 0; type < pprof->type_count; type++)
        protobuf_put_varint(amounts, (uint64_t)values[type]);
    protobuf_put_message(sample, SAMPLE_LOCATIONS, locations);
    protobuf_put_message(sample, SAMPLE_VALUES, amounts);
    put_label(pprof, sample, "thread", thread);
    protobuf_put_message(pprof->out, PROFILE_SAMPLE, sample);
}

static void put_value_type(struct pprof *pprof, unsigned field, const char *name, enum unit unit) {
    static const char *const units[] = {[UNIT_BYTES] = "bytes", [UNIT_COUNT] = "count", [UNIT_NS] = "nanoseconds"};
    GByteArray *type = g_byte_array_new();
    protobuf_put_number(type, VALUE_TYPE_NAME, string_index(pprof, name));
    protobuf_put_number(type, VALUE_TYPE_UNIT, string_index(pprof, units[unit]));
    protobuf_put_message(pprof->out, field, type);
}

static void add_type(struct pprof *pprof, const struct sample_type *type) {
    const struct metric *metric = &metrics[type->metric];
    put_value_type(pprof, PROFILE_SAMPLE_TYPE, type->name, metric->unit);
    g_autoptr(GArray) samples = view_samples(pprof->view, metric);
    SAMPLES_EACH (samples, sample) {
        guint number = numbering_add(pprof->samples, export_call(pprof->view, metric, sample),
                                     view_thread_label(pprof->view, sample->thread), NULL);
        int64_t *values = numbering_slot(pprof->values, number);
        values[pprof->type_count] += sample->value;
    }
    pprof->type_count++;
}

/* With --metric, that metric's family; otherwise all that was recorded by thread. */
static void add_types(struct pprof *pprof) {
    struct view *view = pprof->view;
    const struct sample_type *shown = sample_types, *end = sample_types + METRICS;
    while (&metrics[shown->metric] != view->metric)
        shown++;
    for (const struct sample_type *type = sample_types; type < end; type++) {
        bool recorded = metric_recorded(&metrics[type->metric], view->profile) &&
                        !metrics[type->metric].has_no_threads && !metrics[type->metric].at_root;
        if (g_str_equal(type->family, shown->family) || (recorded && !view->options.metric))
            add_type(pprof, type);
    }
    protobuf_put_number(pprof->out, PROFILE_DEFAULT_SAMPLE_TYPE, string_index(pprof, shown->name));
    /* The same for each member of a family, since pprof merges only files whose period types agree. */
    const struct sample_type *period = shown;
    while (period + 1 < end && g_str_equal(period[1].family, shown->family))
        period++;
    put_value_type(pprof, PROFILE_PERIOD_TYPE, period->family,
                   period->metric == METRIC_LOCK_WAIT ? UNIT_COUNT : metrics[period->metric].unit);
    protobuf_put_number(pprof->out, PROFILE_PERIOD, 1);
}

static void put_times(struct pprof *pprof) {
    int64_t start_ns = INT64_MAX, end_ns = 0;
    PROCESSES_EACH (pprof->view->profile, process) {
        start_ns = MIN(start_ns, quantity_add(process->start_unix_ns, process->from_ns));
        end_ns = MAX(end_ns, quantity_add(process->start_unix_ns, process->to_ns));
    }
    if (start_ns > end_ns)
        return;
    protobuf_put_number(pprof->out, PROFILE_TIME_NANOS, (uint64_t)start_ns);
    protobuf_put_number(pprof->out, PROFILE_DURATION_NANOS, (uint64_t)(end_ns - start_ns));
}

/* pprof takes the first mapping for the program. */
static void put_programs(struct pprof *pprof) {
    PROCESSES_EACH (pprof->view->profile, process) {
        for (size_t i = 0; i < process->module_count; i++)
            if (!strstr(process->modules[i]->name, ".so"))
                mapping_id(pprof, process->modules[i]);
    }
}

bool render_pprof(struct view *view, FILE *out, GError **error G_GNUC_UNUSED) {
    g_autoptr(GByteArray) message = g_byte_array_new();
    g_autoptr(Numbering) strings = numbering_create(), mappings = numbering_create();
    g_autoptr(Numbering) functions = numbering_create(), samples = numbering_create();
    g_autoptr(GArray) location_written = g_array_new(false, true, sizeof(bool));
    g_autoptr(GArray) values = g_array_new(false, true, sizeof(int64_t[METRICS]));
    struct pprof pprof = {view, message, strings, mappings, functions, samples, location_written, values, 0};

    string_index(&pprof, "");
    put_programs(&pprof);
    put_times(&pprof);
    add_types(&pprof);
    for (guint i = 0; i < numbering_count(samples); i++) {
        progress_show("Writing stacks", i, numbering_count(samples));
        put_sample(&pprof, numbering_at(samples, i)->first, numbering_at(samples, i)->second,
                   numbering_slot(values, i));
    }
    g_autoptr(GByteArray) packed = gzip_compress(message->data, message->len);
    fwrite(packed->data, 1, packed->len, out);
    return true;
}
