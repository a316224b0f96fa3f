#include "analyzer/check/scope.h"

#include "analyzer/base/words.h"
#include "analyzer/symbols/symbols.h"

#include <string.h>

static bool names_process(const char *pattern, const struct process *process) {
    return !pattern || g_pattern_match_simple(pattern, process->program) ||
           g_pattern_match_simple(pattern, process->command);
}

GPtrArray *scope_processes(const struct scope *scope, const struct profile *profile) {
    GPtrArray *processes = g_ptr_array_new();
    PROCESSES_EACH (profile, process)
        if (names_process(scope->process, process))
            g_ptr_array_add(processes, (void *)process);
    return processes;
}

bool scope_keeps_thread(const struct scope *scope, const struct thread *thread) {
    /* The kernel keeps 15 bytes of a name. */
    enum { KEPT_BYTES = 15 };
    return !scope->thread || g_pattern_match_simple(scope->thread, thread->name) ||
           (strlen(thread->name) == KEPT_BYTES && g_str_has_prefix(scope->thread, thread->name));
}

/* For code that several functions share. */
static bool may_be(const char *pattern, const char *name) {
    g_auto(GStrv) twins = strstr(name, SYMBOLS_OR) ? g_strsplit(name, SYMBOLS_OR, 0) : NULL;
    for (unsigned i = 0; twins && twins[i]; i++) {
        g_autofree char *twin = g_strndup(twins[i], strlen(twins[i]) - (i > 0 && *twins[i]));
        if (g_pattern_match_simple(pattern, twin))
            return true;
    }
    return false;
}

static uint8_t frame_flags(const char *pattern, const struct frame_names *names) {
    static const char *const gaps[] = {"[cut]", "[too many stacks]", "[unknown callers]", SMALLER_STACKS, NULL};
    for (size_t i = 0; i < names->count; i++) {
        const struct function *function = names->locations[i]->function;
        if (g_pattern_match_simple(pattern, function->name) || g_pattern_match_simple(pattern, function->full_name))
            return SCOPE_INSIDE;
    }
    const struct function *outermost = names->locations[0]->function;
    return g_strv_contains(gaps, outermost->name) || may_be(pattern, outermost->full_name) ? SCOPE_UNSEEN : 0;
}

uint8_t *scope_stack_flags(const struct scope *scope, struct view *view, const struct process *process) {
    enum { KNOWN = 128 };
    uint8_t *flags = g_new(uint8_t, process->stack_count);
    if (!scope->function)
        return memset(flags, SCOPE_INSIDE, process->stack_count);
    g_autofree uint8_t *by_frame = g_new0(uint8_t, process->frame_count);
    for (size_t i = 0; i < process->stack_count; i++) {
        const struct stack *stack = &process->stacks[i];
        uint8_t *own = &by_frame[stack->frame];
        const struct frame_names *names = names_of_stack(view->profile->names, process, (int32_t)i);
        bool is_frames = names == names_if_known(process, stack->frame);
        uint8_t found = is_frames && *own ? *own : KNOWN | frame_flags(scope->function, names);
        *own = is_frames ? found : *own;
        flags[i] = (found & ~KNOWN) | (stack->parent == NONE ? 0 : flags[stack->parent]);
    }
    return flags;
}

static char *describe_absence(const char *what, const char *pattern, GHashTable *names) {
    g_autofree const char **list = (const char **)g_hash_table_get_keys_as_array(names, NULL);
    const char *nearest = words_nearest(pattern, list);
    if (nearest)
        return g_strdup_printf("no %s matches '%s'; did you mean '%s'?", what, pattern, nearest);
    return g_strdup_printf("no %s matches '%s'; if it may be absent, add \"optional\": true", what, pattern);
}

static char *doubt_process(const struct scope *scope, const struct profile *profile) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    PROCESSES_EACH (profile, process)
        g_hash_table_add(names, (void *)process->program);
    return describe_absence("process", scope->process, names);
}

static char *doubt_thread(const struct scope *scope, const GPtrArray *processes) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < processes->len; i++) {
        THREADS_EACH ((const struct process *)processes->pdata[i], thread) {
            if (scope_keeps_thread(scope, thread))
                return NULL;
            g_hash_table_add(names, (void *)thread->name);
        }
    }
    return describe_absence("thread", scope->thread, names);
}

static bool has_function(const struct scope *scope, struct view *view, const struct process *process) {
    g_autofree uint8_t *flags = scope_stack_flags(scope, view, process);
    for (size_t i = 0; i < process->stack_count; i++)
        if (flags[i] & SCOPE_INSIDE)
            return true;
    return false;
}

/* The system's libraries are stripped everywhere, and hold none of the user's functions. */
static bool is_own(const struct module *module) {
    return module && module->path[0] == '/' && !g_str_has_prefix(module->path, "/usr/lib") &&
           !g_str_has_prefix(module->path, "/lib");
}

/* Returns one of the user's modules that has unnamed frames, or NULL. */
static const struct module *collect_functions(struct view *view, const struct process *process, GHashTable *names) {
    const struct module *unnamed = NULL;
    for (size_t i = 0; i < process->stack_count; i++) {
        const struct frame_names *found = names_of_frame(view->profile->names, process, process->stacks[i].frame);
        for (size_t k = 0; k < found->count; k++) {
            const struct location *location = found->locations[k];
            if (location->function->kind == FUNCTION_NAMED)
                g_hash_table_add(names, (void *)location->function->name);
            else if (location->function->kind == FUNCTION_UNNAMED && is_own(location->module))
                unnamed = location->module;
        }
    }
    return unnamed;
}

static char *doubt_function(const struct limit *limit, struct view *view, const GPtrArray *processes) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    const struct module *unnamed = NULL;
    for (unsigned i = 0; i < processes->len; i++) {
        if (has_function(&limit->scope, view, processes->pdata[i]))
            return NULL;
        unnamed = collect_functions(view, processes->pdata[i], names) ?: unnamed;
    }
    if (unnamed)
        return g_strdup_printf("no function matches '%s', but it may be among the unnamed frames of %s",
                               limit->scope.function, unnamed->name);
    return limit->optional ? NULL : describe_absence("function", limit->scope.function, names);
}

char *scope_doubt(const struct limit *limit, struct view *view, const GPtrArray *processes) {
    const struct scope *scope = &limit->scope;
    if (limit->metric->is_of_run && view->profile->owner)
        return g_strdup_printf("%s is of the whole run, with its runner too (--process .)", limit->metric->name);
    if (!view_can_show(view, limit->metric) || (limit->metric->has_no_threads && scope->thread) ||
        (limit->metric->is_total && scope->function))
        return g_strdup_printf("%s is not kept by %s", limit->metric->name,
                               limit->metric->is_total ? "thread or function" : "thread");
    if (!processes->len)
        return limit->optional || !scope->process ? NULL : doubt_process(scope, view->profile);
    char *doubt = scope->thread && !limit->optional ? doubt_thread(scope, processes) : NULL;
    return doubt || !scope->function ? doubt : doubt_function(limit, view, processes);
}
