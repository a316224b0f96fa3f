/* The view's life, and its filters. */
#include "analyzer/base/hash.h"
#include "analyzer/view/view_cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct result {
    const struct analysis *analysis;
    void *value;
};

static void clear_result(void *data) {
    struct result *result = data;
    result->analysis->destroy(result->value);
}

static guint hash_call(const void *key) {
    const struct call *call = key;
    return hash_pair(call->caller, call->location);
}

static gboolean equal_calls(const void *left, const void *right) {
    const struct call *a = left, *b = right;
    return a->caller == b->caller && a->location == b->location;
}

struct view *view_create(const struct profile *profile, const struct view_options *options) {
    struct view_cache *cache = g_new0(struct view_cache, 1);
    cache->locations = g_array_new(FALSE, TRUE, sizeof(struct location_cache));
    cache->calls = g_hash_table_new(hash_call, equal_calls);
    cache->is_inferred = g_hash_table_new(NULL, NULL);
    cache->pending = g_array_new(FALSE, FALSE, sizeof(int32_t));
    cache->results = g_array_new(FALSE, FALSE, sizeof(struct result));
    g_array_set_clear_func(cache->results, clear_result);
    struct view *view = g_new(struct view, 1);
    *view = (struct view){profile, *options, options->metric ?: &metrics[METRIC_BLOCKED], cache};
    return view;
}

struct view *view_create_like(const struct profile *profile, struct view *model) {
    struct view *view = view_create(profile, &model->options);
    view->cache->whole = view_whole(model);
    return view;
}

struct view *view_whole(struct view *view) {
    struct view_cache *cache = view->cache;
    if (!cache->whole && view->profile->uncut)
        cache->whole = cache->own_whole = view_create(view->profile->uncut, &view->options);
    return cache->whole ?: view;
}

void *view_result(struct view *view, const struct analysis *analysis) {
    ARRAY_EACH (const struct result, view->cache->results, result)
        if (result->analysis == analysis)
            return result->value;
    struct result result = {analysis, analysis->create(view)};
    g_array_append_val(view->cache->results, result);
    return result.value;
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
    g_array_unref(view->cache->results);
    view_destroy(view->cache->own_whole);
    MAP_DESTROY(view->cache->processes, destroy_process);
    g_array_unref(view->cache->locations);
    g_hash_table_unref(view->cache->calls);
    arena_deinit(&view->cache->call_arena);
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
