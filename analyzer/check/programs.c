#include "analyzer/check/programs.h"

#include "analyzer/base/words.h"
#include "analyzer/diff/changes.h"

#include <string.h>

enum { CALLER_DEPTH = 64 };

static int compare_processes(const void *left, const void *right) {
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return strcmp(a->program, b->program) ?: strcmp(a->run, b->run);
}

static void destroy_program(void *program) {
    g_ptr_array_unref(((struct program *)program)->runs);
    g_free(program);
}

GPtrArray *programs_group(const struct profile *profile) {
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, profile->processes, NULL, NULL);
    g_ptr_array_sort(sorted, compare_processes);
    GPtrArray *programs = g_ptr_array_new_with_free_func(destroy_program);
    struct program *program = NULL;
    GPtrArray *run = NULL;
    for (unsigned i = 0; i < sorted->len; i++) {
        struct process *process = sorted->pdata[i];
        if (!program || program->name != process->program) {
            program = g_new(struct program, 1);
            *program =
                (struct program){process->program, g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
            g_ptr_array_add(programs, program);
        }
        if (i == 0 || compare_processes(&sorted->pdata[i - 1], &sorted->pdata[i]) != 0)
            g_ptr_array_add(program->runs, run = g_ptr_array_new());
        g_ptr_array_add(run, process);
    }
    return programs;
}

struct leak_site programs_leak_site(struct view *view, const struct sample *sample) {
    const struct location *path[CALLER_DEPTH];
    size_t count = view_site_path(view, sample->thread->process, sample->stack, path, CALLER_DEPTH);
    struct leak_site site = {path[0], change_lasting_name(path[0]), NULL, NULL};
    /* Recursion, and a run of unnamed frames in one module, count once. */
    for (size_t i = 1; i < count && !site.caller; i++)
        if (change_lasting_name(path[i]) != site.function)
            site.caller = change_lasting_name(path[i]);
    g_autofree char *name = g_strjoin(" < ", site.function, site.caller, NULL);
    site.name = words_intern_exact(name);
    return site;
}
