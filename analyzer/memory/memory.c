#include "analyzer/memory/memory.h"

#include <string.h>

/* Keeps the layers' memory in proportion to the file's. */
enum { MAX_LAYERS = 1000 };

/* Where RSS could not be read, what it asked for stands in. */
static int64_t size_bytes(const struct process *process) {
    return process->peaks.resident_bytes ?: process->peaks.joint_bytes;
}

int memory_compare_processes(const void *left, const void *right) {
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return quantity_descending(size_bytes(a), size_bytes(b))
               ?: quantity_descending(a->peaks.joint_bytes, b->peaks.joint_bytes);
}

GPtrArray *memory_processes(const struct profile *profile) {
    GPtrArray *processes = g_ptr_array_new();
    PROCESSES_EACH (profile, process)
        if (process->point_count)
            g_ptr_array_add(processes, (void *)process);
    g_ptr_array_sort(processes, memory_compare_processes);
    return processes;
}

const struct process *memory_largest_run(const struct view *view) {
    const struct process *largest = NULL;
    PROCESSES_EACH (view->profile, process)
        if (process->tables[TABLE_TREE_PEAK].count && (!largest || process->tree_peak.bytes > largest->tree_peak.bytes))
            largest = process;
    return view_can_show(view, &metrics[METRIC_PEAK_PSS_BYTES]) ? largest : NULL;
}

static int compare_layers(const void *left, const void *right) {
    const struct layer *a = *(struct layer *const *)left, *b = *(struct layer *const *)right;
    return quantity_descending(a->largest_bytes, b->largest_bytes) ?: strcmp(a->place, b->place) ?: a->mapped - b->mapped;
}

static GPtrArray *gather_layers(struct view *view, const struct process *process, const struct point *points,
                                size_t count, size_t most_layers) {
    GPtrArray *layers = g_ptr_array_new_with_free_func(g_free);
    struct layer *known = NULL;
    for (size_t i = 0; i < count; i++) {
        ARRAY_EACH (const struct share, points[i].shares, share) {
            const struct location *location = view_site(view, process, share->stack);
            struct layer key = {.location = location,
                                .place = view_place(view, location),
                                .mapped = share->mapped,
                                .stack = share->stack};
            struct layer *layer;
            HASH_FIND(hh, known, &key.place, MAP_KEY_BYTES(layer, place, mapped), layer);
            if (!layer && layers->len == most_layers)
                continue;
            if (!layer) {
                layer = g_malloc0(sizeof(key) + count * sizeof(int64_t));
                *layer = key;
                HASH_ADD(hh, known, place, MAP_KEY_BYTES(layer, place, mapped), layer);
                g_ptr_array_add(layers, layer);
            }
            layer->bytes[i] += share->bytes;
            layer->largest_bytes = MAX(layer->largest_bytes, layer->bytes[i]);
        }
    }
    HASH_CLEAR(hh, known);
    g_ptr_array_sort(layers, compare_layers);
    return layers;
}

GPtrArray *memory_layers(struct view *view, const struct process *process) {
    return gather_layers(view, process, process->points, process->point_count, MAX_LAYERS);
}

GPtrArray *memory_joint_peak_layers(struct view *view, const struct process *process) {
    return gather_layers(view, process, &process->peaks.joint, 1, SIZE_MAX);
}
