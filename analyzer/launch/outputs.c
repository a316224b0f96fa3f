#include "analyzer/launch/outputs.h"

#include "analyzer/base/error.h"
#include "analyzer/input/siblings.h"

#include <errno.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CLOCK_SLACK_S = 3600 /* a file server has its own clock */ };

static char *folder_of(const char *output) {
    if (!output)
        return g_strdup(".");
    return g_file_test(output, G_FILE_TEST_IS_DIR) ? g_strdup(output) : g_path_get_dirname(output);
}

/* The deepest folder that is the same for every process. */
static char *fixed_folder_of(const char *output) {
    char *folder = folder_of(output);
    while (strchr(folder, '%') && !g_file_test(folder, G_FILE_TEST_IS_DIR)) {
        g_autofree char *pattern = folder;
        folder = g_path_get_dirname(pattern);
    }
    return folder;
}

bool outputs_prepare(const char *output, GError **error) {
    if (g_strcmp0(output, "/dev/null") == 0)
        return true;
    g_autofree char *folder = fixed_folder_of(output);
    if (g_mkdir_with_parents(folder, 0777) < 0 || access(folder, W_OK | X_OK) < 0)
        return error_set(error, "cannot write profiles to the folder %s: %s; choose another with -o", folder,
                         g_strerror(errno));
    struct stat status;
    if (output && stat(output, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return error_set(error, "cannot write a profile to %s: it is not a regular file", output);
    return true;
}

static char *pattern_of_folder(const char *folder) {
    GString *pattern = g_string_new(NULL);
    for (const char *at = folder; *at; at++) {
        if (at[0] == '%' && at[1] && strchr("nph%", at[1])) {
            g_string_append_c(pattern, '*');
            at++;
        } else {
            g_string_append_printf(pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
        }
    }
    return g_string_free(g_string_append(pattern, g_str_has_suffix(folder, "/") ? "*" : "/*"), FALSE);
}

static bool is_of_run(const char *path, const char *run_id, int64_t start_unix_s) {
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_mtime < start_unix_s - CLOCK_SLACK_S ||
        strstr(path, "/.libprof-"))
        return false;
    g_autofree char *run = siblings_run_of(path, NULL);
    return g_strcmp0(run, run_id) == 0;
}

char **outputs_find(const char *output, const char *run_id, int64_t start_unix_s) {
    g_autofree char *folder = folder_of(output);
    g_autofree char *pattern = pattern_of_folder(folder);
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    glob_t found = {0};
    glob(pattern, GLOB_PERIOD, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        if (is_of_run(path, run_id, start_unix_s))
            g_strv_builder_add(paths, g_str_has_prefix(path, "./") && path[2] != '-' ? path + 2 : path);
    }
    globfree(&found);
    return g_strv_builder_end(paths);
}
