#include "analyzer/symbols/jit_files.h"

#include "analyzer/base/memory.h"
#include "analyzer/symbols/regular_file.h"
#include "common/sys.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#define MAX_MAP_BYTES (INT64_C(512) << 20)
#define MAX_DUMP_BYTES (INT64_C(2) << 30) /* it holds the code too */
#define CLOCK_SLACK_S 2                   /* file systems round their times */
#define END_SLACK_S 60

static void add_in_folders(GPtrArray *paths, const char *name, const struct symbols_process *process,
                           const struct locator *locator) {
    for (char **folder = locator->debug_dirs; *folder; folder++)
        g_ptr_array_add(paths, g_build_filename(*folder, name, NULL));
    if (process->profile_folder)
        g_ptr_array_add(paths, g_build_filename(process->profile_folder, name, NULL));
    if (*locator->sysroot)
        g_ptr_array_add(paths, g_build_filename(locator->sysroot, "tmp", name, NULL));
    g_ptr_array_add(paths, g_build_filename("/tmp", name, NULL));
}

char **jit_files_candidates(const struct symbols_process *process, const struct locator *locator) {
    GPtrArray *paths = g_ptr_array_new();
    for (const char *const *path = process->jit_files; path && *path; path++) {
        g_autofree char *name = g_path_get_basename(*path);
        if (*locator->sysroot)
            g_ptr_array_add(paths, g_build_filename(locator->sysroot, *path, NULL));
        g_ptr_array_add(paths, g_strdup(*path));
        add_in_folders(paths, name, process, locator);
    }
    g_autofree char *dump = g_strdup_printf("jit-%" PRId64 ".dump", process->pid);
    g_autofree char *map = g_strdup_printf("perf-%" PRId64 ".map", process->pid);
    add_in_folders(paths, dump, process, locator);
    add_in_folders(paths, map, process, locator);
    g_ptr_array_add(paths, NULL);
    return (char **)g_ptr_array_free(paths, FALSE);
}

/* A JIT may stamp its records by another clock than ours. Then their times mean nothing here. */
static void forget_foreign_times(struct jit_table *table, const struct symbols_process *process) {
    uint64_t since_start_ns = jit_table_code(table, 0)->from_ns - (uint64_t)process->start_monotonic_ns;
    if (since_start_ns <= (uint64_t)process->duration_ns + SECOND_NS)
        return;
    for (unsigned i = 0; i < table->code->len; i++) {
        jit_table_code(table, i)->from_ns = 0;
        jit_table_code(table, i)->until_ns = UINT64_MAX;
    }
}

static const char *refusal(const char *path, const struct stat *status, const struct symbols_process *process) {
    if (status->st_mtim.tv_sec < process->start_unix_ns / (int64_t)SECOND_NS - CLOCK_SLACK_S)
        return "it is older than the process";
    g_autofree char *folder = g_path_get_dirname(path);
    bool is_shared = g_str_equal(folder, "/tmp"); /* elsewhere it may be a copy, with a later time */
    int64_t end_s = process->start_unix_ns / (int64_t)SECOND_NS + process->duration_ns / (int64_t)SECOND_NS;
    if (is_shared && process->has_ended && status->st_mtim.tv_sec > end_s + END_SLACK_S)
        return "it was written after the process ended; copy it beside the profile if it is the right one";
    if (is_shared && geteuid() != 0 && status->st_uid != 0 && status->st_uid != geteuid())
        return "it belongs to another user; copy it beside the profile if you trust it";
    if (g_str_has_suffix(path, ".map"))
        return status->st_size > MAX_MAP_BYTES ? "it is larger than the limit of 512 MiB for a perf map" : NULL;
    return status->st_size > MAX_DUMP_BYTES ? "it is larger than the limit of 2 GiB for a jitdump" : NULL;
}

/* Whether any other file exists is none of the process's business. */
static bool is_jit_file(const char *path) {
    return g_regex_match_simple("/(perf-\\d+\\.map|jit-\\d+\\.dump)$", path, G_REGEX_RAW, 0) &&
           lstat(path, &(struct stat){0}) == 0;
}

/* Returns why the file is of no use, or NULL. */
static const char *read_file(struct jit_table *table, const char *sysroot, const char *path,
                             const struct symbols_process *process) {
    struct stat status;
    int fd = regular_file_open_as(process->rights, sysroot, path, &status);
    if (fd <= -REGULAR_FILE_DENIED && !is_jit_file(path))
        return NULL;
    if (fd < 0)
        return fd == -ENOENT || fd == -ENOTDIR || fd == -ENODATA ? NULL : regular_file_describe_error(fd);
    const char *cause = refusal(path, &status, process);
    g_autoptr(GError) error = NULL;
    g_autoptr(GMappedFile) file = cause ? NULL : g_mapped_file_new_from_fd(fd, FALSE, &error);
    close(fd);
    if (g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOMEM))
        memory_exhausted();
    if (!file)
        return cause ?: "it cannot be mapped";
    return (g_str_has_suffix(path, ".map") ? perf_map_read : jitdump_read)(table, g_mapped_file_get_contents(file),
                                                                           g_mapped_file_get_length(file));
}

GArray *jit_files_read(char **candidates, const char *sysroot, const struct symbols_process *process, char **problem) {
    GArray *tables = g_array_new(FALSE, FALSE, sizeof(struct jit_table));
    g_array_set_clear_func(tables, (GDestroyNotify)jit_table_deinit);
    g_autoptr(GHashTable) names_read = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **path = candidates; *path; path++) {
        g_autofree char *name = g_path_get_basename(*path);
        if (g_hash_table_contains(names_read, name))
            continue;
        struct jit_table table;
        jit_table_init(&table);
        const char *cause = read_file(&table, sysroot, *path, process);
        if (cause && !*problem)
            *problem = g_strdup_printf("%s was not used: %s", *path, cause);
        if (table.code->len == 0) {
            jit_table_deinit(&table);
            continue;
        }
        forget_foreign_times(&table, process);
        g_array_append_val(tables, table);
        g_hash_table_add(names_read, g_steal_pointer(&name));
    }
    return tables;
}
