/* What locations and threads are called. */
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

/* "Table<int, Hash<int> >::grow" becomes "Table<...>::grow". Brackets that do not pair up leave the name alone. */
static char *drop_template_arguments(const char *name) {
    g_autoptr(GString) result = g_string_new(NULL);
    int depth = 0;
    for (const char *at = name; *at; at++) {
        bool opens = *at == '<' && (depth || (at > name && g_ascii_isalnum(at[-1]))) &&
                     (depth || !g_str_has_suffix(result->str + result->len - MIN(result->len, 8), "operator"));
        if (opens && depth++ == 0)
            g_string_append(result, "<...>");
        else if (!depth)
            g_string_append_c(result, *at);
        else if (*at == '>' && at[-1] != '-')
            depth--;
    }
    return g_strdup(depth ? name : result->str);
}

const char *view_brief_name(const struct view *view, const struct function *function) {
    if (view->options.full_names)
        return function->full_name;
    g_autofree char *brief = drop_template_arguments(function->name);
    return words_intern_exact(brief);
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
