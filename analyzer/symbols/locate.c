#include "analyzer/symbols/locate.h"

#include "analyzer/symbols/debuginfod.h"
#include "analyzer/symbols/elf_file.h"
#include "analyzer/symbols/regular_file.h"
#include "analyzer/symbols/replaced.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <string.h>
#include <zlib.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"
#define ADD_PATH(paths, ...) g_ptr_array_add(paths, g_build_filename(__VA_ARGS__, NULL))

void locator_init(struct locator *locator, const struct symbols_options *options) {
    *locator = (struct locator){
        .sysroot = g_strdup(options->sysroot ?: ""),
        .debug_dirs = options->debug_dirs ? g_strdupv((char **)options->debug_dirs) : g_new0(char *, 1),
    };
}

void locator_deinit(struct locator *locator) {
    g_free(locator->sysroot);
    g_strfreev(locator->debug_dirs);
    g_clear_pointer(&locator->loose_files, g_hash_table_destroy);
    g_clear_pointer(&locator->server, debuginfod_destroy);
}

static bool has_build_id(Elf *elf, const char *wanted) {
    g_autofree char *found = elf_file_build_id(elf);
    return g_ascii_strcasecmp(found, wanted) == 0;
}

static void index_loose_files(GHashTable *index, const char *folder) {
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat status;
        int error = 0;
        Elf *elf = elf_file_open(path, &status, &error);
        if (!elf)
            continue;
        g_autofree char *build_id = elf_file_build_id(elf);
        if (!g_hash_table_contains(index, build_id))
            g_hash_table_insert(index, g_strdup(build_id), g_ptr_array_new_with_free_func(g_free));
        g_ptr_array_add(g_hash_table_lookup(index, build_id), g_steal_pointer(&path));
        elf_end(elf);
    }
}

/* Files in a --debug-dir are found by their build id, so they may have any name. */
static void add_loose_files(struct locator *locator, const char *build_id, GPtrArray *paths) {
    if (!locator->loose_files) {
        locator->loose_files =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
        for (char **folder = locator->debug_dirs; *folder; folder++)
            index_loose_files(locator->loose_files, *folder);
    }
    const GPtrArray *found = g_hash_table_lookup(locator->loose_files, build_id);
    for (unsigned i = 0; found && i < found->len; i++)
        g_ptr_array_add(paths, g_strdup(found->pdata[i]));
}

static void add_rooted(const struct locator *locator, const char *path, GPtrArray *paths) {
    if (*locator->sysroot)
        ADD_PATH(paths, locator->sysroot, path);
    ADD_PATH(paths, path);
}

/* What is in a --debug-dir is there on the word of whoever runs the analyzer. */
static Elf *open_as(const struct locator *locator, const struct rights *rights, const char *path, struct stat *status,
                    int *error) {
    for (char **folder = locator->debug_dirs; *folder; folder++)
        if (regular_file_below(*folder, path) && !strstr(path + strlen(*folder) - 1, "/../"))
            return elf_file_open(path, status, error);
    return elf_file_take(regular_file_open_as(rights, locator->sysroot, path, status), error);
}

static Elf *open_if_loaded(const char *path, struct stat *status) {
    Elf *elf = stat(path, status) == 0 && rights_is_loaded(status) ? elf_file_open(path, status, &(int){0}) : NULL;
    if (elf && rights_is_loaded(status))
        return elf;
    elf_end(elf);
    return NULL;
}

static const char *mismatch(Elf *elf, const struct stat *status, const struct symbols_identity *identity) {
    if (!has_build_id(elf, identity->build_id))
        return "the file has changed since the run (its build id differs)";
    int64_t mtime_ns = status->st_mtim.tv_sec * G_GINT64_CONSTANT(1000000000) + status->st_mtim.tv_nsec;
    if (!*identity->build_id && (status->st_size != identity->size || mtime_ns != identity->mtime_ns))
        return "the file has changed since the run (it has no build id, and its size or time differs)";
    return NULL;
}

static const char *describe_open_error(int error) {
    if (error == -ENOEXEC || error == -ENODATA)
        return "it is not an ELF file";
    return error == -ENOENT || error == -ENOTDIR ? NULL : regular_file_describe_error(error);
}

static Elf *fetch(struct locator *locator, enum debuginfod_part part, const char *build_id) {
    g_autofree char *path = locator->is_offline ? NULL : debuginfod_fetch(&locator->server, part, build_id);
    struct stat status;
    int error = 0;
    Elf *elf = path ? elf_file_open(path, &status, &error) : NULL;
    if (elf && has_build_id(elf, build_id))
        return elf;
    elf_end(elf);
    return NULL;
}

static Elf *open_replaced(const struct symbols_identity *identity) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    replaced_find(identity->path, identity->rights, paths);
    for (unsigned i = 0; i < paths->len; i++) {
        struct stat status;
        Elf *elf = elf_file_open(paths->pdata[i], &status, &(int){0});
        if (elf && !mismatch(elf, &status, identity))
            return elf;
        elf_end(elf);
    }
    return NULL;
}

Elf *locate_binary(struct locator *locator, struct symbols_identity *identity, char **problem) {
    Elf *elf = strstr(identity->path, "vdso") ? elf_file_open_vdso() : NULL;
    if (elf && *identity->build_id && has_build_id(elf, identity->build_id))
        return elf;
    elf_end(elf);

    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    add_rooted(locator, identity->path, paths);
    for (char **folder = locator->debug_dirs; *folder; folder++)
        ADD_PATH(paths, *folder, identity->path);
    add_loose_files(locator, identity->build_id, paths);
    const char *first_cause = NULL;
    for (unsigned i = 0; i < paths->len; i++) {
        struct stat status;
        int error = 0;
        elf = open_as(locator, identity->rights, paths->pdata[i], &status, &error);
        bool is_denied = error <= -REGULAR_FILE_DENIED;
        elf = is_denied ? open_if_loaded(paths->pdata[i], &status) : elf;
        const char *cause = elf ? mismatch(elf, &status, identity) : describe_open_error(error);
        if (elf && !cause) {
            identity->rights = is_denied && status.st_uid == 0 ? NULL : identity->rights;
            return elf;
        }
        elf_end(elf);
        first_cause = first_cause ?: cause;
    }
    if ((elf = open_replaced(identity) ?: fetch(locator, DEBUGINFOD_EXECUTABLE, identity->build_id)))
        return elf;
    *problem = g_strdup_printf("%s; give the one that ran with --debug-dir or --sysroot",
                               first_cause ?: "the file is missing");
    return NULL;
}

static GPtrArray *debug_roots(const struct locator *locator) {
    GPtrArray *roots = g_ptr_array_new_with_free_func(g_free);
    for (char **folder = locator->debug_dirs; *folder; folder++)
        ADD_PATH(roots, *folder);
    add_rooted(locator, SYSTEM_DEBUG_DIR, roots);
    return roots;
}

static void add_by_build_id(struct locator *locator, const char *build_id, GPtrArray *paths) {
    if (strlen(build_id) < 4)
        return;
    g_autoptr(GPtrArray) roots = debug_roots(locator);
    for (unsigned i = 0; i < roots->len; i++)
        g_ptr_array_add(paths, g_strdup_printf("%s/.build-id/%.2s/%s.debug", (const char *)roots->pdata[i], build_id,
                                               build_id + 2));
    add_loose_files(locator, build_id, paths);
}

/* The places where gdb looks for a debug link. */
static void add_by_name(const struct locator *locator, const char *binary_path, const char *name, GPtrArray *paths) {
    g_autofree char *folder = g_path_get_dirname(binary_path);
    g_autofree char *beside = g_build_filename(folder, name, NULL);
    g_autofree char *below = g_build_filename(folder, ".debug", name, NULL);
    add_rooted(locator, beside, paths);
    add_rooted(locator, below, paths);
    g_autoptr(GPtrArray) roots = debug_roots(locator);
    for (unsigned i = 0; i < roots->len; i++) {
        ADD_PATH(paths, roots->pdata[i], beside);
        ADD_PATH(paths, roots->pdata[i], name);
    }
}

static bool has_checksum(Elf *elf, GElf_Word checksum) {
    size_t size = 0;
    const char *bytes = elf_rawfile(elf, &size);
    return bytes && crc32_z(0, (const Bytef *)bytes, size) == checksum;
}

/* With no build id, only the checksum of the debug link can prove a file. */
static Elf *best_debug_file(struct locator *locator, const struct rights *rights, const GPtrArray *paths,
                            const char *build_id, GElf_Word checksum) {
    Elf *symbols_only = NULL;
    Elf *with_dwarf = NULL;
    for (unsigned i = 0; i < paths->len && !with_dwarf; i++) {
        struct stat status;
        int error = 0;
        Elf *elf = open_as(locator, rights, paths->pdata[i], &status, &error);
        bool belongs = elf && (*build_id ? has_build_id(elf, build_id) : has_checksum(elf, checksum));
        if (belongs && elf_file_has_dwarf(elf))
            with_dwarf = elf;
        else if (belongs && !symbols_only && elf_file_has_symtab(elf))
            symbols_only = elf;
        else
            elf_end(elf);
    }
    with_dwarf = with_dwarf ?: fetch(locator, DEBUGINFOD_DEBUG_FILE, build_id);
    if (!with_dwarf)
        return symbols_only;
    elf_end(symbols_only);
    return with_dwarf;
}

Elf *locate_debug_file(struct locator *locator, const struct symbols_identity *identity, Elf *binary) {
    GElf_Word checksum = 0;
    const char *link = binary ? dwelf_elf_gnu_debuglink(binary, &checksum) : NULL;
    if (!link && !*identity->build_id)
        return NULL;
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    add_by_build_id(locator, identity->build_id, paths);
    g_autofree char *base_name = g_path_get_basename(identity->path);
    g_autofree char *usual_link = g_strconcat(base_name, ".debug", NULL);
    add_by_name(locator, identity->path, link ?: usual_link, paths);
    return best_debug_file(locator, identity->rights, paths, identity->build_id, checksum);
}

Elf *locate_shared_debug_file(struct locator *locator, const struct rights *rights, const char *path,
                              const char *build_id) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    add_by_build_id(locator, build_id, paths);
    add_rooted(locator, path, paths);
    /* A distribution's links are absolute, or relative to a debug file in a place that we do not keep. */
    const char *tail = strstr(path, "/.dwz/");
    g_autoptr(GPtrArray) roots = debug_roots(locator);
    for (unsigned i = 0; tail && i < roots->len; i++)
        ADD_PATH(paths, roots->pdata[i], tail);
    return *build_id ? best_debug_file(locator, rights, paths, build_id, 0) : NULL;
}
