/* Memory over time and what keeps it, as --json shows it. */
#include "analyzer/memory/memory.h"
#include "analyzer/memory/lost.h"
#include "analyzer/memory/residence.h"
#include "analyzer/memory/retention.h"
#include "analyzer/render/json/parts.h"

enum { USUAL_PROCESSES = 10, USUAL_LAYERS = 6, USUAL_HOLDINGS = 10, USUAL_RETAINERS = 20 };

static json_t *describe_site(const struct view *view, const char *place, const struct location *location,
                             const char *kind) {
    return json_pack("{ss ss ss? so ss}", "name", place, "function", view_function_label(view, location->function),
                     "file", location->file, "line", location->line ? json_integer(location->line) : json_null(),
                     "kind", kind);
}

static json_t *describe_layer(const struct view *view, const struct layer *layer) {
    return describe_site(view, layer->place, layer->location, layer->mapped ? "mapped" : "heap");
}

static json_t *describe_point(const struct point *point, int64_t bytes, int64_t missed_bytes) {
    json_t *object = json_object();
    json_part_set_integer(object, "time_ns", point->time_ns);
    json_part_set_integer(object, "bytes", bytes);
    json_part_set_integer(object, "heap_bytes", point->heap_bytes);
    json_part_set_integer(object, "mapped_bytes", point->mapped_bytes);
    json_part_set_integer(object, "missed_bytes", missed_bytes);
    return object;
}

static json_t *describe_joint_peak(struct view *view, const struct process *process) {
    const struct point *peak = &process->peaks.joint;
    g_autoptr(GPtrArray) layers = memory_joint_peak_layers(view, process);
    json_t *object =
        describe_point(peak, process->peaks.joint_bytes, process->peaks.joint_bytes - point_total_bytes(peak));
    json_t *sites = json_array();
    for (unsigned i = 0; i < MIN(layers->len, (unsigned)(view->options.top ?: USUAL_LAYERS)); i++) {
        const struct layer *layer = layers->pdata[i];
        json_t *site = describe_layer(view, layer);
        json_part_set_integer(site, "bytes", layer->largest_bytes);
        json_array_append_new(sites, site);
    }
    json_object_set_new(object, "sites", sites);
    return object;
}

static json_t *describe_residence(struct view *view, struct residence residence) {
    const struct point *point = residence.point;
    if (!point)
        return json_null();
    int64_t private_bytes = point->program_rss_bytes - point->program_file_bytes;
    json_t *object = describe_point(point, residence_own_bytes(&residence), residence.missed_bytes);
    json_t *bytes = json_object(), *sites = json_array();
    json_part_set_integer(object, "untouched_bytes", MAX(point_total_bytes(point) - private_bytes, 0));
    json_part_set_integer(object, "file_bytes", point->program_file_bytes);
    json_part_set_integer(object, "profiler_bytes", residence.bytes[PART_PROFILER]);
    json_part_set_integer(object, "other_bytes", MAX(private_bytes - point_total_bytes(point), 0));
    json_object_set_new(object, "still_shared_bytes",
                        residence.still_shared_bytes == NONE ? json_null()
                                                             : json_integer(residence.still_shared_bytes));
    for (enum part part = 0; part < PARTS; part++)
        json_part_set_integer(bytes, parts[part].name, residence.bytes[part]);
    g_autoptr(GArray) holdings = residence_holdings(view, &residence);
    for (unsigned i = 0; i < MIN(holdings->len, (unsigned)(view->options.top ?: USUAL_HOLDINGS)); i++) {
        const struct holding *holding = &g_array_index(holdings, struct holding, i);
        json_t *site = describe_site(view, holding->place, holding->location, parts[holding->part].name);
        json_part_set_integer(site, "bytes", holding->bytes);
        json_array_append_new(sites, site);
    }
    json_object_set_new(object, "parts", bytes);
    json_object_set_new(object, "sites", sites);
    return object;
}

/* `count` values that lie `stride` bytes apart. */
static json_t *list_series(const int64_t *first, size_t count, size_t stride) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer(G_STRUCT_MEMBER(int64_t, first, i * stride)));
    return list;
}

static json_t *describe_timeline(struct view *view, const struct process *process) {
#define SERIES(field) list_series(&process->points->field, process->point_count, sizeof(struct point))
    g_autoptr(GPtrArray) layers = memory_layers(view, process);
    json_t *sites = json_array();
    for (unsigned i = 0; i < MIN(layers->len, (unsigned)(view->options.top ?: USUAL_LAYERS)); i++) {
        const struct layer *layer = layers->pdata[i];
        json_t *site = describe_layer(view, layer);
        json_object_set_new(site, "bytes", list_series(layer->bytes, process->point_count, sizeof(int64_t)));
        json_array_append_new(sites, site);
    }
    json_t *profiler = json_array();
    for (const struct point *point = process->points; point < process->points + process->point_count; point++)
        json_array_append_new(profiler, json_integer(point->rss_bytes - point->program_rss_bytes));
    return json_pack("{so so so so so so}", "time_ns", SERIES(time_ns), "heap_bytes", SERIES(heap_bytes),
                     "mapped_bytes", SERIES(mapped_bytes), "rss_bytes", SERIES(program_rss_bytes), "profiler_bytes",
                     profiler, "sites", sites);
}

json_t *json_part_memory(struct view *view) {
    g_autoptr(GPtrArray) processes = memory_processes(view->profile);
    json_t *list = json_array();
    for (unsigned i = 0; i < MIN(processes->len, (unsigned)(view->options.top ?: USUAL_PROCESSES)); i++) {
        const struct process *process = processes->pdata[i];
        json_array_append_new(list, json_pack("{ss ss sI sI so so so so}", "id", process->id, "program",
                                              process->program, "pid", (json_int_t)process->pid, "duration_ns",
                                              (json_int_t)process->duration_ns, "joint_peak",
                                              describe_joint_peak(view, process), "rss",
                                              describe_residence(view, residence_peak(process)), "last_rss",
                                              describe_residence(view, residence_last(process)), "timeline",
                                              describe_timeline(view, process)));
    }
    return list;
}

json_t *json_part_retainers(struct view *view) {
    const GPtrArray *all = retention_rank(view);
    json_t *list = json_array();
    for (unsigned i = 0; i < MIN(all->len, (unsigned)(view->options.top ?: USUAL_RETAINERS)); i++) {
        const struct retention *retention = all->pdata[i];
        json_array_append_new(list, json_pack("{ss so sI sI}", "root", retention->root, "path",
                                              json_part_strings(retention->path), "bytes", (json_int_t)retention->bytes,
                                              "count", (json_int_t)retention->count));
    }
    return list;
}

json_t *json_part_leak_cycles(struct view *view, const GArray *leaks) {
    static const struct metric blocks = {.unit = UNIT_COUNT};
    g_autoptr(GPtrArray) cycles = lost_cycles(view, leaks);
    json_t *list = json_array();
    for (unsigned i = 0; i < MIN(cycles->len, (unsigned)(view->options.top ?: USUAL_RETAINERS)); i++) {
        const struct leak_cycle *cycle = cycles->pdata[i];
        json_array_append_new(list, json_pack("{sI sI so}", "bytes", (json_int_t)cycle->bytes, "count",
                                              (json_int_t)cycle->count, "sites",
                                              json_part_ranked_sites(view, cycle->sites, &blocks)));
    }
    return list;
}

json_t *json_part_lost_mappings(struct view *view) {
    g_autoptr(GPtrArray) sites = lost_mappings(view);
    return json_part_ranked_sites(view, sites, &lost_mappings_metric);
}
