#include "analyzer/input/siblings.h"

#include "analyzer/symbols/regular_file.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { HEAD_BYTES = 512 };

/* The library writes both among the first keys, and saving keeps their order. */
char *siblings_run_of(const char *path, int64_t *pid) {
    struct stat status;
    int fd = regular_file_open(path, &status);
    if (fd < 0)
        return NULL;
    char head[HEAD_BYTES] = {0};
    bool is_read = read(fd, head, sizeof(head) - 1) > 0;
    close(fd);
    static GRegex *keys;
    keys = keys ?: g_regex_new("\"run\":\\s*\"([^\"]*)\".*?\"pid\":\\s*(\\d+)", G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!is_read || !g_regex_match(keys, head, 0, &match))
        return NULL;
    g_autofree char *number = g_match_info_fetch(match, 2);
    if (pid)
        *pid = g_ascii_strtoll(number, NULL, 10);
    return g_match_info_fetch(match, 1);
}

static bool is_sibling(const char *path, const char *run, const char *numbers) {
    int64_t pid = 0;
    g_autofree char *its_run = siblings_run_of(path, &pid);
    return g_strcmp0(its_run, run) == 0 && g_ascii_strtoll(numbers, NULL, 10) == pid;
}

static int compare_paths(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

GPtrArray *siblings_find(const char *path) {
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    int64_t pid = 0;
    g_autofree char *run = siblings_run_of(path, &pid);
    g_autofree char *name = g_path_get_basename(path);
    /* A name with the pid in it is one process's own. That spares a long list of files a search for each. */
    g_autofree char *own = g_strdup_printf(".%" PRId64 ".", pid);
    if (!run || strstr(name, own))
        return paths;
    const char *suffix = g_str_has_suffix(name, ".json") ? ".json" : "";
    size_t stem_length = strlen(name) - strlen(suffix);
    g_autofree char *folder = g_path_get_dirname(path);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *other; listing && (other = g_dir_read_name(listing));) {
        if (strncmp(other, name, stem_length) != 0 || other[stem_length] != '.' || !g_str_has_suffix(other, suffix) ||
            stem_length + strspn(other + stem_length, ".0123456789") < strlen(other) - strlen(suffix))
            continue;
        g_autofree char *candidate = g_strdup_printf("%.*s%s", (int)(strlen(path) - strlen(name)), path, other);
        if (is_sibling(candidate, run, other + stem_length + 1))
            g_ptr_array_add(paths, g_steal_pointer(&candidate));
    }
    g_ptr_array_sort(paths, compare_paths);
    return paths;
}
