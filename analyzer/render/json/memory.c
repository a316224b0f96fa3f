/* Memory over time, as --json shows it. */
#include "analyzer/model/memory.h"
#include "analyzer/render/json/parts.h"

enum { USUAL_PROCESSES = 10, USUAL_LAYERS = 6 };

static json_t *describe_layer(const struct view *view, const struct layer *layer) {
    const struct location *location = layer->location;
    return json_pack("{ss ss ss? so ss}", "name", layer->place, "function",
                     view_function_label(view, location->function), "file", location->file, "line",
                     location->line ? json_integer(location->line) : json_null(), "kind",
                     layer->mapped ? "mapped" : "heap");
}

static json_t *describe_point(const struct point *point, int64_t bytes) {
    json_t *object = json_object();
    json_part_set_integer(object, "time_ns", point->time_ns);
    json_part_set_integer(object, "bytes", bytes);
    json_part_set_integer(object, "heap_bytes", point->heap_bytes);
    json_part_set_integer(object, "mapped_bytes", point->mapped_bytes);
    return object;
}

static json_t *describe_joint_peak(struct view *view, const struct process *process) {
    const struct point *peak = memory_joint_peak(process);
    g_autoptr(GPtrArray) layers = memory_layers(view, process, peak);
    json_t *object = describe_point(peak, memory_total_bytes(peak));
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

static json_t *describe_residence(const struct process *process) {
    struct residence residence = memory_residence(process);
    if (!residence.point)
        return json_null();
    json_t *object = describe_point(residence.point, residence.point->rss_bytes);
    json_part_set_integer(object, "untouched_bytes", residence.untouched_bytes);
    json_part_set_integer(object, "file_bytes", residence.point->file_bytes);
    json_part_set_integer(object, "profiler_bytes", residence.point->profiler_bytes);
    json_part_set_integer(object, "other_bytes", residence.other_bytes);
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
#define SERIES(field) #field, list_series(&process->points->field, process->point_count, sizeof(struct point))
    g_autoptr(GPtrArray) layers = memory_layers(view, process, NULL);
    json_t *sites = json_array();
    for (unsigned i = 0; i < MIN(layers->len, (unsigned)(view->options.top ?: USUAL_LAYERS)); i++) {
        const struct layer *layer = layers->pdata[i];
        json_t *site = describe_layer(view, layer);
        json_object_set_new(site, "bytes", list_series(layer->bytes, process->point_count, sizeof(int64_t)));
        json_array_append_new(sites, site);
    }
    return json_pack("{so so so so so so}", SERIES(time_ns), SERIES(heap_bytes), SERIES(mapped_bytes),
                     SERIES(rss_bytes), SERIES(profiler_bytes), "sites", sites);
}

json_t *json_part_memory(struct view *view) {
    g_autoptr(GPtrArray) processes = memory_processes(view->profile);
    json_t *list = json_array();
    for (unsigned i = 0; i < MIN(processes->len, (unsigned)(view->options.top ?: USUAL_PROCESSES)); i++) {
        const struct process *process = processes->pdata[i];
        json_array_append_new(list,
                              json_pack("{ss ss sI sI so so so}", "id", process->id, "program", process->program, "pid",
                                        (json_int_t)process->pid, "duration_ns", (json_int_t)process->duration_ns,
                                        "joint_peak", describe_joint_peak(view, process), "rss",
                                        describe_residence(process), "timeline", describe_timeline(view, process)));
    }
    return list;
}
