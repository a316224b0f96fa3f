/* The sites of stacks that have Python's frames or a JIT's: the innermost function that the user wrote, and not the
 * runtime's code that it called. */
#include "analyzer/names/python.h"
#include "analyzer/view/view_cache.h"

static const struct location *innermost_at(struct view *view, const struct process *process, int32_t stack) {
    const struct frame_names *names = names_of_stack(view->profile->names, process, stack);
    return names->locations[names->count - 1];
}

static bool is_generated(const struct frame *frame) {
    return !frame->module && !frame->label && !frame->python_names;
}

/* A program with debug information that calls generated code is its author's own. Any other is an engine, such as node
 * or libjvm.so. NULL if there is none. */
static const struct module *find_engine(struct view *view, const struct process *process) {
    for (size_t stack = 0; stack < process->stack_count; stack++) {
        int32_t parent = process->stacks[stack].parent;
        const struct module *module = parent == NONE ? NULL : process->frames[process->stacks[parent].frame].module;
        if (module && is_generated(&process->frames[process->stacks[stack].frame]) && !view_is_runtime(view, module) &&
            !innermost_at(view, process, parent)->file)
            return module;
    }
    return NULL;
}

struct ranking {
    struct view *view;
    const struct process *process;
    const struct module *engine; /* or NULL */
    GHashTable *installed;       /* by module */
};

/* Whether a native module came with the system, the engine or a package. */
static bool is_installed(const struct ranking *ranking, const struct module *module) {
    if (python_is_installed(ranking->process, module))
        return true;
    if (ranking->process->python.has_frames)
        return false;
    const char *engine = ranking->engine ? ranking->engine->path : "";
    const char *end = g_strrstr(engine, "/lib/") ?: g_strrstr(engine, "/bin/");
    g_autofree char *libraries = end ? g_strdup_printf("%.*s/lib/", (int)(end - engine), engine) : NULL;
    return module == ranking->engine || (libraries && g_str_has_prefix(module->path, libraries)) ||
           name_list_has(view_name_list(ranking->view), NAME_JIT_PACKAGE, module->path);
}

/* Code that has no name, or several, is no better a site than the native code that it calls. */
static enum python_rank rank_generated(struct view *view, const struct process *process, int32_t stack) {
    const struct location *location = innermost_at(view, process, stack);
    if (location->function->kind != FUNCTION_NAMED || g_str_has_suffix(location->function->name, "[ambiguous]") ||
        !view_has_own_code(view, process, stack))
        return RANK_NONE;
    return name_list_has_jit(view_name_list(view), NAME_JIT_PACKAGE, location) ? RANK_INSTALLED : RANK_OWN;
}

/* An extension that was not installed is the user's own code too. */
static enum python_rank rank_frame(const struct ranking *ranking, int32_t stack) {
    struct view *view = ranking->view;
    const struct process *process = ranking->process;
    const struct frame *frame = &process->frames[process->stacks[stack].frame];
    if (frame->python_names) {
        const struct location *location = frame->python_names->locations[0];
        return view_location_matches(view, location) & MATCH_USER_WRAPPER ? RANK_NONE : python_rank_of(location);
    }
    if (is_generated(frame))
        return process->python.has_frames ? RANK_NONE : rank_generated(view, process, stack);
    void *answer = NULL;
    if (frame->module && !g_hash_table_lookup_extended(ranking->installed, frame->module, NULL, &answer))
        g_hash_table_insert(ranking->installed, (void *)frame->module,
                            answer = GINT_TO_POINTER(is_installed(ranking, frame->module)));
    return frame->module && !answer && view_has_own_code(view, process, stack) ? RANK_OWN : RANK_NONE;
}

static int32_t *find_sites(struct view *view, const struct process *process) {
    g_autoptr(GHashTable) installed = g_hash_table_new(NULL, NULL);
    const struct ranking ranking = {view, process, process->python.has_frames ? NULL : find_engine(view, process),
                                    installed};
    g_autofree uint8_t *frame_ranks = g_new0(uint8_t, process->frame_count); /* plus one */
    int32_t *sites = g_new(int32_t, process->stack_count);
    for (int32_t stack = 0; stack < (int32_t)process->stack_count; stack++) {
        int32_t parent = process->stacks[stack].parent, frame = process->stacks[stack].frame;
        int32_t outer = sites[stack] = parent == NONE ? NONE : sites[parent];
        if (outer == NONE && !process->frames[frame].python_names && !is_generated(&process->frames[frame]))
            continue;
        frame_ranks[frame] = frame_ranks[frame] ?: rank_frame(&ranking, stack) + 1;
        if (frame_ranks[frame] > RANK_NONE + 1 &&
            (outer == NONE || frame_ranks[frame] >= frame_ranks[process->stacks[outer].frame]))
            sites[stack] = stack;
    }
    return sites;
}

int32_t view_script_site(struct view *view, const struct process *process, int32_t stack) {
    if (view->options.native)
        return NONE;
    struct process_cache *cache = view_cache_process(view, process);
    cache->script_sites = cache->script_sites ?: find_sites(view, process);
    return cache->script_sites[stack];
}

struct callees view_callees(struct view *view, const struct process *process, int32_t stack) {
    struct callees callees = {0};
    view_inferred_wrappers(view);
    int32_t site = view_script_site(view, process, stack);
    for (; site != NONE && stack != site; stack = process->stacks[stack].parent) {
        bool is_python = process->frames[process->stacks[stack].frame].python_names;
        if (!is_python && !view_has_own_code(view, process, stack))
            continue;
        callees.first = innermost_at(view, process, stack);
        callees.last = callees.last ?: callees.first;
    }
    return callees;
}
