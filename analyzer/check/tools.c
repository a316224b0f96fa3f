#include "analyzer/check/tools.h"

#include "analyzer/base/words.h"
#include "analyzer/cut/cut.h"

#include <string.h>

bool tools_may_be_left_out(struct view *view, char **command, const struct baseline *baseline) {
    const char *runner = words_base_name(command[0]);
    for (const struct baseline_program *each = baseline ? baseline->programs : NULL; each; each = each->hh.next)
        if (g_str_has_prefix(each->name, runner) && strcspn(each->name, " ") == strlen(runner))
            return false;
    g_autofree char *arguments = g_strjoinv(" ", command + 1);
    g_autofree char *line = g_strconcat(runner, " ", arguments, NULL);
    return name_list_has(view_name_list(view), NAME_TEST_RUNNER, words_intern(line));
}

/* A project may well build a `cc` of its own. Tools that are installed in a project lie in hidden folders. */
static bool is_of_project(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return g_str_has_prefix(path, folder) && path[length] == '/' && !strstr(path + length, "/.");
}

static const char *path_of(const struct process *process) {
    for (size_t i = 0; i < process->module_count; i++)
        if (process->modules[i]->name == process->program)
            return process->modules[i]->path;
    return NULL;
}

static bool is_tool(struct name_list *list, const struct process *process, const char *folder) {
    const char *path = path_of(process);
    return (path && name_list_has(list, NAME_BUILD_TOOL, words_intern(path))) ||
           (name_list_has(list, NAME_BUILD_TOOL, process->program) && !(path && is_of_project(path, folder)));
}

struct profile *tools_leave_out(struct view *view, GPtrArray *names) {
    g_autofree char *folder = realpath(".", NULL);
    g_autoptr(GPtrArray) kept = g_ptr_array_new();
    PROCESSES_EACH (view->profile, process) {
        if (!is_tool(view_name_list(view), process, folder ?: "/"))
            g_ptr_array_add(kept, (void *)process);
        else if (!g_ptr_array_find(names, process->program, NULL))
            g_ptr_array_add(names, (void *)process->program);
    }
    return cut_to_processes(view->profile, kept->pdata, kept->len);
}
