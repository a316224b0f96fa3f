#include "analyzer/ledger/naming.h"

#include <stdlib.h>
#include <string.h>

char *naming_escape(const char *path) {
    GString *pattern = g_string_new(path);
    g_string_replace(pattern, "%", "%%", 0);
    return g_string_free(pattern, FALSE);
}

char *naming_resolve_folders(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *real = realpath(folder, NULL) ?: g_canonicalize_filename(folder, NULL);
    return g_canonicalize_filename(name, real);
}

static void expand(struct output_name *name, const char *pattern, const char *program) {
    struct text path = TEXT_OVER(name->path);
    name->naming = output_expand(&path, pattern, program, name->pid, g_get_host_name());
}

/* `other` is the same pattern with another program. From where the two part, no folder may be a link. */
static bool stays_inside(const char *path, const char *other) {
    size_t shared = 0;
    while (path[shared] && path[shared] == other[shared])
        shared++;
    for (const char *slash = path + shared; (slash = strchr(slash, '/')); slash++) {
        g_autofree char *folder = g_strndup(path, (size_t)(slash - path));
        if (g_file_test(folder, G_FILE_TEST_IS_SYMLINK))
            return false;
    }
    return true;
}

bool naming_init(struct output_name *name, const char *output, const char *program, int pid, uint64_t start_unix_ns) {
    g_autofree char *here = realpath(".", NULL), *folder = naming_escape(here ?: ".");
    g_autofree char *pattern =
        output && *output == '/' ? g_strdup(output) : g_build_filename(folder, output ?: "/", NULL);
    struct output_name other = *name = (struct output_name){.pid = pid};
    expand(&other, pattern, "\x7f");
    bool is_folder = g_str_has_suffix(pattern, "/") || g_file_test(other.path, G_FILE_TEST_IS_DIR);
    g_autofree char *whole = g_build_filename(pattern, is_folder ? OUTPUT_DEFAULT_NAME : NULL, NULL);
    expand(&other, whole, *program == '\x7f' ? "?" : "\x7f");
    expand(name, whole, *program ? program : "_");
    name->start_unix_ns = g_str_equal(name->path, other.path) ? start_unix_ns : 0;
    return stays_inside(name->path, other.path);
}
