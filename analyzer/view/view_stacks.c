/* Named stacks. Each answer is kept by stack, so the work follows the number of stacks and not their depth. */
#include "analyzer/names/python.h"
#include "analyzer/view/view_cache.h"
#include "analyzer/view/wrappers_inferred.h"

#include <string.h>

enum { MATCHES_KNOWN = 128 };

struct process_cache *view_cache_process(struct view *view, const struct process *process) {
    struct process_cache *cache = view->cache->last_process;
    if (cache && cache->process == process)
        return cache;
    HASH_FIND_PTR(view->cache->processes, &process, cache);
    if (!cache) {
        cache = g_new0(struct process_cache, 1);
        cache->process = process;
        HASH_ADD_PTR(view->cache->processes, process, cache);
    }
    return view->cache->last_process = cache;
}

static const struct frame_names *names_at(struct view *view, const struct process *process, int32_t stack) {
    return names_of_stack(view->profile->names, process, stack);
}

static unsigned match_if(GRegex *regex, const char *name, unsigned match) {
    return regex && g_regex_match(regex, name, 0, NULL) ? match : 0;
}

unsigned view_location_matches(struct view *view, const struct location *location) {
    struct location_cache *cache = view_cache_location(view, location);
    if (cache->matches_known)
        return cache->matches;
    const struct view_options *options = &view->options;
    const char *name = view_function_label(view, location->function);
    cache->matches = match_if(options->focus, name, MATCH_FOCUS) | match_if(options->ignore, name, MATCH_IGNORE) |
                     match_if(options->idle, name, MATCH_IDLE) | match_if(options->not_idle, name, MATCH_NOT_IDLE) |
                     (match_if(options->not_wrapper, name, MATCH_NOT_WRAPPER)
                          ?: match_if(options->wrapper, name, MATCH_USER_WRAPPER));
    cache->matches_known = true;
    return cache->matches;
}

static int32_t pop(GArray *pending) {
    int32_t stack = g_array_index(pending, int32_t, pending->len - 1);
    g_array_set_size(pending, pending->len - 1);
    return stack;
}

unsigned view_stack_matches(struct view *view, const struct process *process, int32_t stack) {
    struct process_cache *cache = view_cache_process(view, process);
    if (!cache->matches)
        cache->matches = g_new0(uint8_t, process->stack_count);
    GArray *pending = view->cache->pending;
    for (; stack != NONE && !cache->matches[stack]; stack = process->stacks[stack].parent)
        g_array_append_val(pending, stack);
    unsigned matches = stack == NONE ? MATCHES_KNOWN : cache->matches[stack];
    while (pending->len) {
        stack = pop(pending);
        const struct frame_names *names = names_at(view, process, stack);
        for (size_t i = 0; i < names->count; i++)
            matches |= view_location_matches(view, names->locations[i]);
        cache->matches[stack] = (uint8_t)matches;
    }
    return matches & ~(unsigned)MATCHES_KNOWN;
}

/* Most calls have one callee, and a hash table would miss the cache for each. */
static const struct call *intern_call(struct view *view, const struct call *caller, const struct location *location) {
    struct view_cache *cache = view->cache;
    struct call_entry *parent = (struct call_entry *)caller;
    struct call_entry key = {{caller, location, cache->call_count, caller ? caller->depth + 1 : 1},
                             NULL,
                             location->is_python || (parent && parent->is_in_python)};
    bool is_first = parent && !parent->first_callee;
    if (parent && !is_first && parent->first_callee->location == location)
        return parent->first_callee;
    struct call *call = is_first ? NULL : g_hash_table_lookup(cache->calls, &key);
    if (call)
        return call;
    call = arena_copy(&cache->call_arena, &key, sizeof(key));
    cache->call_count++;
    if (is_first)
        parent->first_callee = call;
    else
        g_hash_table_add(cache->calls, call);
    return call;
}

/* Of Python's frames and the interpreter's, a view shows one kind. */
static bool is_hidden(struct view *view, const struct location *location) {
    struct location_cache *cache = view_cache_location(view, location);
    if (!cache->hidden_known)
        cache->hidden = view->options.native ? location->is_python : python_is_inside(view->profile, location);
    cache->hidden_known = true;
    return cache->hidden;
}

static const struct call *intern_again(struct view *view, const struct call *call, bool drops_hidden) {
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    for (; call; call = call->caller)
        if (!drops_hidden || !is_hidden(view, call->location))
            g_ptr_array_add(kept, (void *)call->location);
    for (unsigned i = kept->len; i-- > 0;)
        call = intern_call(view, call, kept->pdata[i]);
    return call;
}

const struct call *view_adopt_call(struct view *view, const struct call *call) {
    return intern_again(view, call, false);
}

/* The interpreter's frames stay in a stack that has none of Python's. */
static const struct call *add_location(struct view *view, const struct call *call, const struct location *location) {
    bool is_in_python = call && ((const struct call_entry *)call)->is_in_python;
    /* The outermost frame has no caller to charge, and a wrapped call ends its stack whatever it matches. */
    if (call && location->function->kind != FUNCTION_CALL &&
        (view_location_matches(view, location) & MATCH_USER_WRAPPER ||
         ((is_in_python || location->is_python) && is_hidden(view, location))))
        return call;
    return intern_call(view, location->is_python && !is_in_python ? intern_again(view, call, true) : call, location);
}

const struct call *view_call(struct view *view, const struct process *process, int32_t stack) {
    struct process_cache *cache = view_cache_process(view, process);
    if (!cache->calls)
        cache->calls = g_new0(const struct call *, process->stack_count);
    GArray *pending = view->cache->pending;
    for (; stack != NONE && !cache->calls[stack]; stack = process->stacks[stack].parent)
        g_array_append_val(pending, stack);
    const struct call *call = stack == NONE ? NULL : cache->calls[stack];
    while (pending->len) {
        stack = pop(pending);
        const struct module *module = process->frames[process->stacks[stack].frame].module;
        bool is_spared = call && ((const struct call_entry *)call)->is_in_python &&
                         python_is_interpreter(view->profile, module, true);
        const struct frame_names *names = is_spared ? NULL : names_at(view, process, stack);
        for (size_t i = 0; names && i < names->count; i++)
            call = add_location(view, call, names->locations[i]);
        cache->calls[stack] = call;
    }
    return call;
}

const GPtrArray *view_inferred_wrappers(struct view *view) {
    if (!view->cache->inferred) {
        view->cache->inferred = g_ptr_array_new();
        struct view *whole = view_whole(view);
        if (whole != view) {
            POINTERS_EACH (const struct function, view_inferred_wrappers(whole), function)
                view_add_wrapper(view, function);
        } else if (!view->options.fixed_wrappers) {
            wrappers_infer(view);
        }
    }
    return view->cache->inferred;
}

void view_add_wrapper(struct view *view, const struct function *function) {
    if (g_hash_table_add(view->cache->is_inferred, (void *)function))
        g_ptr_array_add(view->cache->inferred, (void *)function);
}

void view_forget_sites(struct view *view) {
    ARRAY_EACH (struct location_cache, view->cache->locations, cache)
        cache->wrapper_known &= cache->wrapper; /* a wrapper stays one */
    for (struct process_cache *cache = view->cache->processes; cache; cache = cache->hh.next) {
        g_clear_pointer(&cache->sites, g_free);
        g_clear_pointer(&cache->site_stacks, g_free);
        g_clear_pointer(&cache->script_sites, g_free);
    }
}

static bool is_listed(const struct view *view, const struct location *location) {
    GHashTable *kept = view->options.kept_sites;
    if (kept && !view_is_runtime(view, location->module) && g_hash_table_contains(kept, names_lasting(location)))
        return false;
    return name_list_has_wrapper(view_name_list(view), location);
}

static bool decide_wrapper(struct view *view, const struct location *location) {
    unsigned matches = view_location_matches(view, location);
    if (location->function->kind == FUNCTION_CALL || matches & MATCH_NOT_WRAPPER)
        return location->function->kind == FUNCTION_CALL;
    return is_hidden(view, location) || matches & MATCH_USER_WRAPPER ||
           g_hash_table_contains(view->cache->is_inferred, location->function) ||
           (location->is_python ? python_rank_of(location) == RANK_STANDARD : is_listed(view, location));
}

bool view_is_wrapper(struct view *view, const struct location *location) {
    view_inferred_wrappers(view);
    if (!view_cache_location(view, location)->wrapper_known) {
        bool is_wrapper = decide_wrapper(view, location);
        struct location_cache *cache = view_cache_location(view, location);
        cache->wrapper = is_wrapper;
        cache->wrapper_known = true;
    }
    return view_cache_location(view, location)->wrapper;
}

bool view_is_runtime(const struct view *view, const struct module *module) {
    return name_list_has_runtime(view_name_list(view), module) ||
           (!view->options.native && python_is_interpreter(view->profile, module, true));
}

bool view_has_own_code(struct view *view, const struct process *process, int32_t stack) {
    /* Deciding by module spares the reading of the runtime's debug information. */
    int32_t frame = process->stacks[stack].frame;
    if (!names_if_known(process, frame) && !view->options.not_wrapper &&
        view_is_runtime(view, process->frames[frame].module))
        return false;
    const struct frame_names *names = names_at(view, process, stack);
    for (size_t i = 0; i < names->count; i++)
        if (!view_is_wrapper(view, names->locations[i]))
            return true;
    return false;
}

/* The nearest stack, from this one outwards, whose frame is more than wrappers; or NONE. */
static int32_t skip_wrappers(struct view *view, struct process_cache *cache, int32_t stack) {
    enum { BIAS = 2 }; /* so that 0 means "not known yet" */
    const struct process *process = cache->process;
    int32_t found = stack;
    while (found != NONE && !cache->site_stacks[found] && !view_has_own_code(view, process, found))
        found = process->stacks[found].parent;
    int32_t end = found;
    if (found != NONE && cache->site_stacks[found])
        found = cache->site_stacks[found] - BIAS;
    for (; stack != end; stack = process->stacks[stack].parent)
        cache->site_stacks[stack] = found + BIAS;
    return found;
}

size_t view_site_path(struct view *view, const struct process *process, int32_t stack, const struct location **path,
                      size_t capacity) {
    view_inferred_wrappers(view);
    struct process_cache *cache = view_cache_process(view, process);
    if (!cache->site_stacks)
        cache->site_stacks = g_new0(int32_t, process->stack_count);
    size_t count = 0;
    int32_t script_site = view_script_site(view, process, stack);
    if (script_site != NONE && !view_has_own_code(view, process, script_site)) /* it is all the standard library's */
        path[count++] = names_at(view, process, script_site)->locations[0];
    for (int32_t at = script_site == NONE ? stack : script_site; count < capacity; at = process->stacks[at].parent) {
        at = skip_wrappers(view, cache, at);
        if (at == NONE)
            break;
        const struct frame_names *names = names_at(view, process, at);
        for (size_t i = names->count; i-- > 0 && count < capacity;)
            if (!view_is_wrapper(view, names->locations[i]))
                path[count++] = names->locations[i];
    }
    if (count)
        return count;
    /* All of it is the runtime's: take the innermost code. */
    if (process_wrapped_call(process, stack) && process->stacks[stack].parent != NONE)
        stack = process->stacks[stack].parent;
    path[0] = names_at(view, process, stack)->locations[0];
    return 1;
}

const struct location *view_site(struct view *view, const struct process *process, int32_t stack) {
    view_inferred_wrappers(view);
    struct process_cache *cache = view_cache_process(view, process);
    if (!cache->sites)
        cache->sites = g_new0(const struct location *, process->stack_count);
    if (!cache->sites[stack])
        view_site_path(view, process, stack, &cache->sites[stack], 1);
    return cache->sites[stack];
}

const struct location *view_named_site(struct view *view, const struct process *process, int32_t stack) {
    enum { MOST_UNNAMED = 8 };
    const struct location *path[MOST_UNNAMED];
    size_t count = view_site_path(view, process, stack, path, MOST_UNNAMED), at = 0;
    while (at < count && path[at]->function->kind == FUNCTION_UNNAMED)
        at++;
    return path[at < count && path[at]->function->kind == FUNCTION_NAMED ? at : 0];
}

bool view_is_closure(const struct function *function) {
    return strstr(function->name, "lambda") || strstr(function->name, "closure") ||
           strstr(function->name, "operator()");
}
