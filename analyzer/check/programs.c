#include "analyzer/check/programs.h"

#include "analyzer/base/words.h"
#include "analyzer/diff/changes.h"

#include <string.h>

enum { CALLER_DEPTH = 64 };

static const char *name_of(const struct process *process, bool by_command) {
    g_autofree char *name = g_strconcat(process->program, by_command ? process->arguments : "", NULL);
    return words_intern_exact(name);
}

static int compare_processes(const void *left, const void *right, void *by_command) {
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    return strcmp(a->program, b->program) ?: (*(bool *)by_command ? strcmp(a->arguments, b->arguments) : 0) ?: strcmp(a->run, b->run);
}

static void destroy_program(void *program) {
    g_ptr_array_unref(((struct program *)program)->runs);
    g_free(program);
}

GPtrArray *programs_group(const struct profile *profile, bool by_command) {
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, profile->processes, NULL, NULL);
    g_ptr_array_sort_with_data(sorted, compare_processes, &by_command);
    GPtrArray *programs = g_ptr_array_new_with_free_func(destroy_program);
    struct program *program = NULL;
    GPtrArray *run = NULL;
    for (unsigned i = 0; i < sorted->len; i++) {
        struct process *process = sorted->pdata[i];
        const char *name = name_of(process, by_command);
        if (!program || program->name != name) {
            program = g_new(struct program, 1);
            *program = (struct program){name, g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
            g_ptr_array_add(programs, program);
        }
        if (i == 0 || compare_processes(&sorted->pdata[i - 1], &sorted->pdata[i], &by_command) != 0)
            g_ptr_array_add(program->runs, run = g_ptr_array_new());
        g_ptr_array_add(run, process);
    }
    return programs;
}

bool programs_are_threaded(const GPtrArray *processes) {
    for (unsigned i = 0; i < processes->len; i++) {
        const struct process *process = processes->pdata[i];
        ROWS_EACH (process, TABLE_HEAP, row)
            if (row->thread != process->tables[TABLE_HEAP].rows[0].thread)
                return true;
    }
    return false;
}

struct leak_site programs_leak_site(struct view *view, const struct sample *sample) {
    const struct location *path[CALLER_DEPTH];
    size_t count = view_site_path(view, sample->thread->process, sample->stack, path, CALLER_DEPTH);
    struct leak_site site = {path[0], names_lasting(path[0]), NULL, NULL};
    /* Recursion, and a run of unnamed frames in one module, count once. */
    for (size_t i = 1; i < count && !site.caller; i++)
        if (names_lasting(path[i]) != site.function)
            site.caller = names_lasting(path[i]);
    g_autofree char *name = g_strjoin(" < ", site.function, site.caller, NULL);
    site.name = words_intern_exact(name);
    return site;
}
