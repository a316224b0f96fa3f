/* What locations, threads and locks are called. */
#include "analyzer/base/words.h"
#include "analyzer/view/view_cache.h"

#include <inttypes.h>
#include <string.h>

const char *view_function_label(const struct view *view, const struct function *function) {
    return view->options.full_names ? function->full_name : function->name;
}

static const char *add_line(const char *name, const struct location *location) {
    if (!location->file)
        return words_intern_exact(name);
    const char *file = words_base_name(location->file);
    g_autofree char *text = location->line ? g_strdup_printf("%s (%s:%d)", name, file, location->line)
                                           : g_strdup_printf("%s (%s)", name, file);
    return words_intern_exact(text);
}

const char *view_label(struct view *view, const struct location *location) {
    const char *name = view_function_label(view, location->function);
    if (!view->options.lines)
        return name;
    struct location_cache *cache = view_cache_location(view, location);
    if (!cache->label)
        cache->label = add_line(name, location);
    return cache->label;
}

const char *view_brief_name(const struct view *view, const struct function *function) {
    return view->options.full_names ? function->full_name : names_without_templates(function);
}

const char *view_place(struct view *view, const struct location *location) {
    struct location_cache *cache = view_cache_location(view, location);
    if (!cache->place)
        cache->place = add_line(view_brief_name(view, location->function), location);
    return cache->place;
}

static const char *add_tid(const struct view *view, const char *name, const struct thread *thread) {
    if (!view->options.per_thread || thread == &thread->process->nobody)
        return name;
    g_autofree char *label = g_strdup_printf("%s/%" PRId64, name, thread->tid);
    return words_intern_exact(label);
}

const char *view_thread_label(struct view *view, const struct thread *thread) {
    return add_tid(view, thread->name, thread);
}

const char *view_role_label(struct view *view, const struct thread *thread) {
    return add_tid(view, view_thread_role(view, thread), thread);
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

GPtrArray *view_inferred_names(struct view *view) {
    GPtrArray *names = g_ptr_array_new();
    const GPtrArray *functions = view_inferred_wrappers(view);
    POINTERS_EACH (const struct function, functions, function)
        g_ptr_array_add(names, (void *)view_function_label(view, function));
    g_ptr_array_sort(names, compare_names);
    return names;
}

/* glibc's "_IO_2_1_stdout_" */
static const char *name_stream(const char *symbol) {
    static const char prefix[] = "_IO_2_1_";
    g_autofree char *stream = g_str_has_prefix(symbol, prefix) ? g_strdup(symbol + strlen(prefix)) : NULL;
    return stream && *stream ? words_intern_exact(g_strchomp(g_strdelimit(stream, "_", ' '))) : symbol;
}

const char *view_lock_name(struct view *view, const struct process *process, int32_t index) {
    const struct lock *lock = index == NONE ? NULL : &process->locks[index];
    if (lock && lock->frame != NONE)
        return name_stream(names_of_data(view->profile->names, process, lock->frame)->locations[0]->function->name);
    if (lock && strcmp(lock->origin, "gil") == 0)
        return words_intern_exact("GIL");
    if (!lock || strcmp(lock->origin, "other") == 0)
        return words_intern_exact("[other locks]");
    g_autofree char *origin = g_strdelimit(g_strdup(lock->origin), "-", ' ');
    g_autofree char *name = g_strdup_printf("%s %s in %s", kinds[lock->kind].name, origin,
                                            view_place(view, view_site(view, process, lock->stack)));
    return words_intern_exact(name);
}
