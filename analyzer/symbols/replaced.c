#include "analyzer/symbols/replaced.h"

#include "analyzer/base/rights.h"

#include <fcntl.h>

static GHashTable *watched; /* pids */
static char *held_program;

void replaced_watch(int pid) {
    watched = watched ?: g_hash_table_new(NULL, NULL);
    g_hash_table_add(watched, GINT_TO_POINTER(pid));
}

void replaced_hold(int pid) {
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    held_program = g_strdup_printf("/proc/self/fd/%d", open(link, O_PATH | O_CLOEXEC));
    replaced_watch(pid);
}

/* The kernel adds a word to the name of such a file. */
static void add_if_link_to(char *link, const char *gone, GPtrArray *paths) {
    g_autofree char *target = g_file_read_link(link, NULL);
    if (target && g_str_has_suffix(target, gone))
        g_ptr_array_add(paths, link);
    else
        g_free(link);
}

static void search(int pid, const char *gone, GPtrArray *paths) {
    g_autofree char *folder = g_strdup_printf("/proc/%d/map_files", pid);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    add_if_link_to(g_strdup_printf("/proc/%d/exe", pid), gone, paths);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        add_if_link_to(g_build_filename(folder, name, NULL), gone, paths);
}

void replaced_find(const char *path, const struct rights *rights, GPtrArray *paths) {
    g_autofree char *gone = g_strconcat(path, " (deleted)", NULL);
    g_autoptr(GList) pids = watched && *path == '/' ? g_hash_table_get_keys(watched) : NULL;
    if (held_program && *path == '/')
        add_if_link_to(g_strdup(held_program), gone, paths);
    for (const GList *pid = pids; pid; pid = pid->next) {
        const struct rights *its = NULL;
        if (!rights_of_process(GPOINTER_TO_INT(pid->data), &its))
            g_hash_table_remove(watched, pid->data);
        else if (its == rights)
            search(GPOINTER_TO_INT(pid->data), gone, paths);
    }
}
