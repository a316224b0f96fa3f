/* The sites of stacks that have Python frames. */
#include "analyzer/names/python.h"
#include "analyzer/view/view_cache.h"

static const struct location *innermost_at(struct view *view, const struct process *process, int32_t stack) {
    const struct frame_names *names = names_of_stack(view->profile->names, process, stack);
    return names->locations[names->count - 1];
}

/* An extension that was not installed is the user's own code too. */
static enum python_rank rank_frame(struct view *view, const struct process *process, int32_t stack,
                                   GHashTable *installed) {
    const struct frame *frame = &process->frames[process->stacks[stack].frame];
    if (frame->python_names) {
        const struct location *location = frame->python_names->locations[0];
        return view_location_matches(view, location) & MATCH_USER_WRAPPER ? RANK_NONE : python_rank_of(location);
    }
    void *answer = NULL;
    if (frame->module && !g_hash_table_lookup_extended(installed, frame->module, NULL, &answer))
        g_hash_table_insert(installed, (void *)frame->module,
                            answer = GINT_TO_POINTER(python_is_installed(process, frame->module)));
    return frame->module && !answer && view_has_own_code(view, process, stack) ? RANK_OWN : RANK_NONE;
}

static int32_t *find_sites(struct view *view, const struct process *process) {
    g_autoptr(GHashTable) installed = g_hash_table_new(NULL, NULL);
    g_autofree uint8_t *frame_ranks = g_new0(uint8_t, process->frame_count); /* plus one */
    int32_t *sites = g_new(int32_t, process->stack_count);
    for (int32_t stack = 0; stack < (int32_t)process->stack_count; stack++) {
        int32_t parent = process->stacks[stack].parent, frame = process->stacks[stack].frame;
        int32_t outer = sites[stack] = parent == NONE ? NONE : sites[parent];
        if (outer == NONE && !process->frames[frame].python_names)
            continue;
        frame_ranks[frame] = frame_ranks[frame] ?: rank_frame(view, process, stack, installed) + 1;
        if (frame_ranks[frame] > RANK_NONE + 1 &&
            (outer == NONE || frame_ranks[frame] >= frame_ranks[process->stacks[outer].frame]))
            sites[stack] = stack;
    }
    return sites;
}

int32_t view_python_site(struct view *view, const struct process *process, int32_t stack) {
    if (!process->python.has_frames || view->options.native)
        return NONE;
    struct process_cache *cache = view_cache_process(view, process);
    cache->python_sites = cache->python_sites ?: find_sites(view, process);
    return cache->python_sites[stack];
}

struct callees view_callees(struct view *view, const struct process *process, int32_t stack) {
    struct callees callees = {0};
    view_inferred_wrappers(view);
    int32_t site = view_python_site(view, process, stack);
    for (; site != NONE && stack != site; stack = process->stacks[stack].parent) {
        bool is_python = process->frames[process->stacks[stack].frame].python_names;
        if (!is_python && !view_has_own_code(view, process, stack))
            continue;
        callees.first = innermost_at(view, process, stack);
        callees.last = callees.last ?: callees.first;
    }
    return callees;
}
