#include "analyzer/memory/memory.h"

#include <string.h>

/* Keeps the layers' memory in proportion to the file's. */
enum { MAX_LAYERS = 1000 };

static int compare_joint_peaks(const void *left, const void *right) {
    return quantity_descending(point_total_bytes(timeline_joint_peak(*(struct process *const *)left)),
                               point_total_bytes(timeline_joint_peak(*(struct process *const *)right)));
}

GPtrArray *memory_processes(const struct profile *profile) {
    GPtrArray *processes = g_ptr_array_new();
    PROCESSES_EACH (profile, process)
        if (process->point_count)
            g_ptr_array_add(processes, (void *)process);
    g_ptr_array_sort(processes, compare_joint_peaks);
    return processes;
}

static int compare_layers(const void *left, const void *right) {
    const struct layer *a = *(struct layer *const *)left, *b = *(struct layer *const *)right;
    return quantity_descending(a->largest_bytes, b->largest_bytes) ?: strcmp(a->place, b->place) ?: a->mapped - b->mapped;
}

GPtrArray *memory_layers(struct view *view, const struct process *process, const struct point *at) {
    GPtrArray *layers = g_ptr_array_new_with_free_func(g_free);
    struct layer *known = NULL;
    for (size_t i = 0; i < process->point_count; i++) {
        const struct point *point = &process->points[i];
        for (unsigned j = 0; (!at || at == point) && j < point->shares->len; j++) {
            const struct share *share = &g_array_index(point->shares, struct share, j);
            const struct location *location = view_site(view, process, share->stack);
            struct layer key = {.location = location,
                                .place = view_place(view, location),
                                .mapped = share->mapped,
                                .stack = share->stack};
            struct layer *layer;
            HASH_FIND(hh, known, &key.place, MAP_KEY_BYTES(layer, place, mapped), layer);
            if (!layer && layers->len == MAX_LAYERS)
                continue;
            if (!layer) {
                layer = g_malloc0(sizeof(key) + process->point_count * sizeof(int64_t));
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
