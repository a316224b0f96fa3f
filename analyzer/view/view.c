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
    g_free(process->sites);
    g_free(process->site_stacks);
    g_free(process->script_sites);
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

bool view_can_show_of(const struct view *view, const struct process *process, const struct metric *metric) {
    bool by_thread = view->options.threads;
    if (metric->is_of_run && view->profile->owner) /* a stretch of the run, or some of its processes */
        return false;
    return (metric->is_total ? !view_is_filtered(view) : !(metric->has_no_threads && by_thread)) &&
           metric_survives_cut(metric, process, by_thread);
}

bool view_can_show(const struct view *view, const struct metric *metric) {
    PROCESSES_EACH (view->profile, process)
        if (!view_can_show_of(view, process, metric))
            return false;
    return true;
}

/* A word of --thread: "NAME", "NAME/TID" or "TID". */
struct thread_choice {
    const char *word;
    char *name;   /* the word less "/TID" */
    int64_t tid;  /* or 0 */
    bool is_role; /* of some thread, and so no name that the kernel has shortened */
};

static void clear_choice(void *choice) {
    g_free(((struct thread_choice *)choice)->name);
}

/* A role depends on the wrappers. Users know the report's, also in a command that infers none. */
static void *create_inferring_view(struct view *view) {
    struct view *inferring = view_create(view->profile, &view->options);
    inferring->options.fixed_wrappers = false;
    return inferring;
}

static const char *reported_role(struct view *view, const struct thread *thread) {
    static const struct analysis analysis = {create_inferring_view, (GDestroyNotify)view_destroy};
    return view_thread_role(view->options.fixed_wrappers ? view_result(view_whole(view), &analysis) : view, thread);
}

static void *parse_choices(struct view *view) {
    GArray *choices = g_array_new(FALSE, FALSE, sizeof(struct thread_choice));
    g_array_set_clear_func(choices, clear_choice);
    for (char **word = view->options.threads; *word; word++) {
        const char *slash = strrchr(*word, '/');
        gint64 tid = 0;
        bool has_tid = g_ascii_string_to_signed(slash ? slash + 1 : *word, 10, 1, INT64_MAX, &tid, NULL);
        struct thread_choice choice = {
            *word, has_tid ? g_strndup(*word, slash ? (size_t)(slash - *word) : 0) : g_strdup(*word), tid, false};
        PROCESSES_EACH (view->profile, process)
            THREADS_EACH (process, thread)
                choice.is_role |= g_str_equal(choice.name, reported_role(view, thread));
        g_array_append_val(choices, choice);
    }
    return choices;
}

static bool has_name(struct view *view, const struct thread *thread, const char *name) {
    return g_str_equal(name, thread->exact_name) || g_str_equal(name, thread->name) ||
           g_str_equal(name, reported_role(view, thread));
}

static bool is_chosen(struct view *view, const struct thread *thread, const struct thread_choice *choice) {
    enum { KEPT_BYTES = 15 }; /* of a name, by the kernel */
    if (has_name(view, thread, choice->word))
        return true;
    bool is_shortened = !choice->is_role && strlen(thread->exact_name) == KEPT_BYTES &&
                        g_str_has_prefix(choice->name, thread->exact_name);
    return choice->tid
               ? choice->tid == thread->tid && (!*choice->name || is_shortened || has_name(view, thread, choice->name))
               : is_shortened;
}

bool view_keeps_thread(struct view *view, const struct thread *thread) {
    static const struct analysis analysis = {parse_choices, (GDestroyNotify)g_array_unref};
    if (!view->options.threads)
        return true;
    const GArray *choices = view_result(view_whole(view), &analysis);
    ARRAY_EACH (const struct thread_choice, choices, choice)
        if (is_chosen(view, thread, choice))
            return true;
    return false;
}

bool view_keeps_stack(struct view *view, const struct process *process, int32_t stack) {
    if (!view->options.focus && !view->options.ignore)
        return true;
    unsigned matches = view_stack_matches(view, process, stack);
    return (!view->options.focus || matches & MATCH_FOCUS) && !(matches & MATCH_IGNORE);
}
