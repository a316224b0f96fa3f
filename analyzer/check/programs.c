#include "analyzer/check/programs.h"

#include "analyzer/base/text_file.h"
#include "analyzer/base/words.h"
#include "analyzer/diff/changes.h"

#include <string.h>

enum { CALLER_DEPTH = 64, HASH_DIGITS = 16 };

const char *programs_without_hash(const char *name) {
    const char *end = name + strcspn(name, " "), *dash = memrchr(name, '-', (size_t)(end - name));
    if (!dash || dash == name || end - dash - 1 != HASH_DIGITS || strspn(dash + 1, "0123456789abcdef") != HASH_DIGITS)
        return name;
    g_autofree char *rest = g_strdup_printf("%.*s%s", (int)(dash - name), name, end);
    return words_intern_exact(rest);
}

/* A crate's library and its program have tests of one name. The first rule of the file NAME.d, which cargo leaves
 * beside each, starts with the source file that tells them apart. */
char *programs_name_of_file(const char *path) {
    const char *name = words_base_name(path), *lasting = programs_without_hash(name);
    g_autofree char *rules_path = g_strconcat(path, ".d", NULL);
    g_autofree char *rules = lasting == name ? NULL : text_file_read(rules_path, "list of sources", 1 << 24, NULL);
    const char *source = rules ? strstr(rules, ": ") : NULL;
    return source ? g_strdup_printf("%s:%.*s", lasting, (int)strcspn(source + 2, " \n"), source + 2)
                  : g_strdup(lasting);
}

static const char *program_of(const struct process *process, const struct grouping *grouping) {
    return grouping->keeps_hashes ? process->program : programs_without_hash(process->program);
}

static const char *name_of(const struct process *process, const struct grouping *grouping) {
    g_autofree char *name =
        g_strconcat(program_of(process, grouping), grouping->by_command ? process->arguments : "", NULL);
    return words_intern_exact(name);
}

static int compare_processes(const void *left, const void *right, void *data) {
    const struct process *a = *(struct process *const *)left, *b = *(struct process *const *)right;
    const struct grouping *grouping = data;
    return strcmp(program_of(a, grouping), program_of(b, grouping)) ?: (grouping->by_command ? strcmp(a->arguments, b->arguments) : 0) ?: strcmp(a->run, b->run);
}

static void destroy_program(void *program) {
    g_ptr_array_unref(((struct program *)program)->runs);
    g_free(program);
}

GPtrArray *programs_group(const struct profile *profile, struct grouping grouping) {
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, profile->processes, NULL, NULL);
    g_ptr_array_sort_with_data(sorted, compare_processes, &grouping);
    GPtrArray *programs = g_ptr_array_new_with_free_func(destroy_program);
    struct program *program = NULL;
    GPtrArray *run = NULL;
    for (unsigned i = 0; i < sorted->len; i++) {
        struct process *process = sorted->pdata[i];
        const char *name = name_of(process, &grouping);
        if (!program || program->name != name) {
            program = g_new(struct program, 1);
            *program = (struct program){name, g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref)};
            g_ptr_array_add(programs, program);
        }
        if (i == 0 || compare_processes(&sorted->pdata[i - 1], &sorted->pdata[i], &grouping) != 0)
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

const struct process *programs_find_run(const GPtrArray *processes) {
    POINTERS_EACH (const struct process, processes, process)
        if (metric_recorded_by(&metrics[METRIC_PEAK_PSS_BYTES], process))
            return process;
    return NULL;
}
