/* The view's life, and its filtered samples. */
#include "analyzer/base/hash.h"
#include "analyzer/causes/graph.h"
#include "analyzer/view/view_cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static guint hash_call(const void *key) {
    const struct call *call = key;
    return hash_pair(call->caller, call->location);
}

static gboolean equal_calls(const void *left, const void *right) {
    const struct call *a = left, *b = right;
    return a->caller == b->caller && a->location == b->location;
}

struct view *view_create(struct profile *profile, const struct view_options *options) {
    struct view_cache *cache = g_new0(struct view_cache, 1);
    cache->locations = g_array_new(FALSE, TRUE, sizeof(struct location_cache));
    cache->calls = g_hash_table_new(hash_call, equal_calls);
    cache->is_inferred = g_hash_table_new(NULL, NULL);
    cache->pending = g_array_new(FALSE, FALSE, sizeof(int32_t));
    struct view *view = g_new(struct view, 1);
    *view = (struct view){profile, *options, options->metric ?: &metrics[METRIC_BLOCKED], cache};
    return view;
}

struct view *view_create_like(struct profile *profile, struct view *model) {
    struct view *view = view_create(profile, &model->options);
    const GPtrArray *wrappers = view_inferred_wrappers(model);
    view->cache->inferred = g_ptr_array_new();
    POINTERS_EACH (const struct function, wrappers, function)
        view_add_wrapper(view, function);
    return view;
}

static void destroy_process(struct process_cache *process) {
    g_free(process->matches);
    g_free(process->calls);
    g_free(process->site_stacks);
    g_free(process->python_sites);
    g_free(process->roles);
    g_free(process);
}

void view_destroy(struct view *view) {
    if (!view)
        return;
    MAP_DESTROY(view->cache->processes, destroy_process);
    g_array_unref(view->cache->locations);
    g_hash_table_unref(view->cache->calls);
    arena_deinit(&view->cache->call_arena);
    g_clear_pointer(&view->cache->graph, graph_destroy);
    g_clear_pointer(&view->cache->inferred, g_ptr_array_unref);
    g_hash_table_unref(view->cache->is_inferred);
    g_array_unref(view->cache->pending);
    g_free(view->cache);
    g_free(view);
}

struct location_cache *view_cache_location(struct view *view, const struct location *location) {
    GArray *locations = view->cache->locations;
    if (location->id >= locations->len)
        g_array_set_size(locations, location->id + 1);
    return &g_array_index(locations, struct location_cache, location->id);
}

static bool names_thread(const char *word, const struct thread *thread) {
    /* The kernel keeps 15 bytes of a name. */
    enum { KEPT_BYTES = 15 };
    size_t length = strlen(thread->exact_name);
    bool starts_with_name = strncmp(word, thread->exact_name, length) == 0;
    if (starts_with_name && word[length] == '/' && g_ascii_isdigit(word[length + 1]))
        word += length + 1;
    else if ((starts_with_name && (!word[length] || length == KEPT_BYTES)) || strcmp(word, thread->name) == 0)
        return true;
    gint64 tid;
    return g_ascii_string_to_signed(word, 10, 1, INT64_MAX, &tid, NULL) && tid == thread->tid;
}

bool view_keeps_thread(const struct view *view, const struct thread *thread) {
    for (char **word = view->options.threads; word && *word; word++)
        if (names_thread(*word, thread))
            return true;
    return !view->options.threads;
}

bool view_keeps_stack(struct view *view, const struct process *process, int32_t stack) {
    if (!view->options.focus && !view->options.ignore)
        return true;
    unsigned matches = view_stack_matches(view, process, stack);
    return (!view->options.focus || matches & MATCH_FOCUS) && !(matches & MATCH_IGNORE);
}

/* Returns the total. `samples` may be NULL. */
static int64_t collect(struct view *view, const struct process *process, const struct metric *metric, GArray *samples) {
    int64_t total = 0;
    if (strcmp(metric->event, "locks") == 0)
        graph_of(view); /* finds what else behaves as a lock */
    for (size_t i = 0; i < G_N_ELEMENTS(metric->sources) && metric->sources[i].offset; i++) {
        ROWS_EACH (process, metric->sources[i].table, row) {
            struct sample sample = {process_thread(process, row->thread), row,
                                    metric->at_root && row->other_stack != NONE ? row->other_stack : row->stack,
                                    metric_row_value(&metric->sources[i], row)};
            if (!sample.value || !view_keeps_thread(view, sample.thread) ||
                !view_keeps_stack(view, process, sample.stack))
                continue;
            total = quantity_add(total, sample.value);
            if (samples)
                g_array_append_val(samples, sample);
        }
    }
    return total;
}

static int64_t collect_all(struct view *view, const struct metric *metric, GArray *samples) {
    const struct process *largest = NULL;
    int64_t total = 0, most = 0;
    PROCESSES_EACH (view->profile, process) {
        int64_t own = collect(view, process, metric, metric->largest_process ? NULL : samples);
        total = quantity_add(total, own);
        if (own > most) {
            most = own;
            largest = process;
        }
    }
    return metric->largest_process && largest ? collect(view, largest, metric, samples) : total;
}

GArray *view_samples(struct view *view, const struct metric *metric) {
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    collect_all(view, metric, samples);
    return samples;
}

GArray *view_process_samples(struct view *view, const struct process *process, const struct metric *metric) {
    GArray *samples = g_array_new(FALSE, FALSE, sizeof(struct sample));
    collect(view, process, metric, samples);
    return samples;
}

int64_t view_total(struct view *view, const struct metric *metric) {
    return collect_all(view, metric, NULL);
}

int64_t view_process_total(struct view *view, const struct process *process, const struct metric *metric) {
    return collect(view, process, metric, NULL);
}

int64_t view_peak_error_bytes(struct view *view) {
    const struct metric *peak = &metrics[METRIC_PEAK_BYTES];
    int64_t peak_bytes = view_total(view, peak), error_bytes = 0;
    /* A smaller process matters when its error reaches past the largest one's peak. */
    PROCESSES_EACH (view->profile, process)
        error_bytes =
            MAX(error_bytes, process->peak_error_bytes - (peak_bytes - view_process_total(view, process, peak)));
    return error_bytes;
}
