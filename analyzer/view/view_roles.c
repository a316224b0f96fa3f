/* What to call a thread that has only its creator's name. */
#include "analyzer/view/view_cache.h"

#include <string.h>

enum { MOST_DEPTH = 256, MOST_SHARED = 8, MOST_STACKS = 32, NAME_BYTES = 15 };

/* The outer functions that all of a thread's stacks have in common. */
struct trunk {
    const struct function *functions[MOST_SHARED];
    size_t count;
    unsigned stacks;
};

static bool is_first(const struct thread *thread) {
    return thread == thread->process->threads;
}

static bool is_unnamed(const struct thread *thread) {
    const struct process *process = thread->process;
    bool has_programs_name = strncmp(thread->name, process->program, NAME_BYTES) == 0;
    if (thread == &process->nobody || is_first(thread))
        return is_first(thread) && has_programs_name && *process->forked_from;
    return has_programs_name || thread->name == process->threads[0].name;
}

static void add_stack(struct view *view, const struct process *process, int32_t stack, struct trunk *trunk) {
    const struct location *path[MOST_DEPTH];
    size_t count = view_site_path(view, process, stack, path, MOST_DEPTH), shared = 0;
    if (count == MOST_DEPTH || view_is_wrapper(view, path[count - 1]) ||
        path[count - 1]->function->kind == FUNCTION_MARKER)
        return;
    for (; shared < MIN(count, trunk->stacks ? trunk->count : MOST_SHARED); shared++) {
        if (trunk->stacks && trunk->functions[shared] != path[count - 1 - shared]->function)
            break;
        trunk->functions[shared] = path[count - 1 - shared]->function;
    }
    /* Destructors that run as the thread ends have nothing in common with the rest. */
    trunk->count = shared ?: trunk->count;
    trunk->stacks++;
}

/* A runtime starts all its threads in one function of its own, and a forked child in none, so then stacks must tell. */
static const char *find_role(struct view *view, const struct thread *thread, const struct trunk *trunk) {
    const struct location *routine =
        thread->routine == NONE ? NULL
                                : names_of_frame(view->profile->names, thread->process, thread->routine)->locations[0];
    if (routine && routine->function->kind == FUNCTION_NAMED && !view_is_wrapper(view, routine))
        return view_brief_name(view, routine->function);
    const struct function *role = NULL;
    for (size_t i = is_first(thread); i < trunk->count; i++) {
        bool is_settled =
            role && !view_is_closure(role) && (!is_first(thread) || (i + 1 == trunk->count && trunk->stacks == 1));
        role = trunk->functions[i]->kind == FUNCTION_NAMED && !is_settled ? trunk->functions[i] : role;
    }
    return role ? view_brief_name(view, role) : thread->name;
}

/* A forked child's start and end are in its parent's code. */
static bool is_telling(const struct process *process, enum table table, const struct row *row,
                       const struct trunk *trunks) {
    const struct thread *thread = process_thread(process, row->thread);
    if (!is_unnamed(thread) || trunks[row->thread].stacks >= (table == TABLE_HEAP ? 1 : MOST_STACKS))
        return false;
    return !is_first(thread) || (table == TABLE_WAITS && row->waits.wait_ns > thread->lifetime_ns / 20) ||
           (table == TABLE_CPU_TIME && row->cpu.samples > 1);
}

static const char **find_roles(struct view *view, const struct process *process) {
    static const enum table tables[] = {TABLE_WAITS, TABLE_CPU_TIME, TABLE_WAKES, TABLE_CHANNELS, TABLE_HEAP};
    g_autofree struct trunk *trunks = g_new0(struct trunk, process->thread_count);
    const char **roles = g_new(const char *, process->thread_count);
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        ROWS_EACH (process, tables[i], row)
            if (is_telling(process, tables[i], row, trunks))
                add_stack(view, process, row->stack, &trunks[row->thread]);
    for (size_t i = 0; i < process->thread_count; i++)
        roles[i] = is_unnamed(&process->threads[i]) ? find_role(view, &process->threads[i], &trunks[i]) : NULL;
    return roles;
}

const char *view_thread_role(struct view *view, const struct thread *thread) {
    if (!is_unnamed(thread))
        return thread->name;
    struct view *whole = view_whole(view);
    const struct process *process = profile_find_process(whole->profile, thread->process) ?: thread->process;
    struct process_cache *cache = view_cache_process(whole, process);
    if (!cache->roles)
        cache->roles = find_roles(whole, process);
    return cache->roles[thread_index(thread)];
}
