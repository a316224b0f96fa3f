#include "analyzer/attach/library.h"

#include "analyzer/attach/stubs.h"
#include "analyzer/base/error.h"
#include "analyzer/launch/settings.h"
#include "include/ledger.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define OPENED_BY_PROGRAM 0x80000000U /* glibc's __RTLD_DLOPEN */

static uint64_t call_glibc(struct borrowed *borrowed, const char *name, uint64_t a, uint64_t b, uint64_t c) {
    return BORROW_CALL(borrowed, target_find_in_glibc(borrowed->target, name), a, b, c);
}

static uint64_t call_with_text(struct borrowed *borrowed, const char *name, const char *text, uint64_t flags) {
    uint64_t address = borrow_copy(borrowed, text, strlen(text) + 1);
    uint64_t result = call_glibc(borrowed, name, address, flags, 0);
    borrow_drop(borrowed, address, strlen(text) + 1);
    return result;
}

/* Before glibc 2.34, a program without libdl has only libc's own way. Sets `cause` on failure. */
static bool open_path(struct borrowed *borrowed, const char *path, GString *cause) {
    bool has_dlopen = target_find_in_glibc(borrowed->target, "dlopen");
    if (has_dlopen ? call_with_text(borrowed, "dlopen", path, RTLD_NOW)
                   : call_with_text(borrowed, "__libc_dlopen_mode", path, RTLD_NOW | OPENED_BY_PROGRAM))
        return true;
    g_string_truncate(cause, 0);
    char letter = 0;
    for (uint64_t at = has_dlopen ? call_glibc(borrowed, "dlerror", 0, 0, 0) : 0;
         target_read(borrowed->target, at, &letter, 1) && letter; at++)
        g_string_append_c(cause, letter);
    return false;
}

/* The loader remembers a module by its path, so this one is spelt as no program would. */
static bool open_copy(struct borrowed *borrowed, const char *path, GString *cause) {
    static unsigned copies;
    g_autofree char *bytes = NULL;
    size_t size = 0;
    int fd = g_file_get_contents(path, &bytes, &size, NULL)
                 ? (int)call_with_text(borrowed, "memfd_create", strrchr(path, '/') + 1, MFD_CLOEXEC)
                 : -1;
    if (fd < 0 || borrowed->failure)
        return false;
    uint64_t address = borrow_copy(borrowed, bytes, size);
    bool is_written = call_glibc(borrowed, "write", (uint64_t)fd, address, size) == size;
    borrow_drop(borrowed, address, size);
    g_autofree char *slashes = g_strnfill(++copies, '/');
    g_autofree char *name = g_strdup_printf("/proc/thread-self/./fd/%s%d", slashes, fd);
    bool is_loaded = is_written && open_path(borrowed, name, cause);
    call_glibc(borrowed, "close", (uint64_t)fd, 0, 0);
    return is_loaded;
}

static bool is_visible(const struct target *target, const char *path) {
    g_autofree char *in_its_root = g_strdup_printf("/proc/%d/root%s", target->tid, path);
    struct stat ours, its;
    return stat(path, &ours) == 0 && stat(in_its_root, &its) == 0 && ours.st_dev == its.st_dev &&
           ours.st_ino == its.st_ino;
}

/* The library needs it, and a container may have none. */
static bool lend_libgcc(struct borrowed *borrowed, GString *cause) {
    void *handle = strstr(cause->str, "libgcc_s") ? dlopen("libgcc_s.so.1", RTLD_LAZY) : NULL;
    struct link_map *map = NULL;
    bool is_lent = handle && dlinfo(handle, RTLD_DI_LINKMAP, &map) == 0 && open_copy(borrowed, map->l_name, cause);
    if (handle)
        dlclose(handle);
    return is_lent;
}

bool library_load(struct borrowed *borrowed, GError **error) {
    struct target *target = borrowed->target;
    g_autofree char *path = target->serve ? NULL : launch_settings_find_library(error);
    if (!path)
        return target->serve;
    g_autoptr(GString) cause = g_string_new("it refuses memfd_create");
    bool is_loaded = (is_visible(target, path) && open_path(borrowed, path, cause)) ||
                     open_copy(borrowed, path, cause) ||
                     (lend_libgcc(borrowed, cause) && open_copy(borrowed, path, cause));
    int tid = target->tid;
    target_refresh(target);
    target->tid = tid;
    stubs_find(target);
    return borrow_check(borrowed, error) &&
           ((is_loaded && target->serve) || error_set(error, "it could not load %s: %s", path, cause->str));
}

long library_request(struct borrowed *borrowed, enum attach_step step, void *items, size_t item_bytes, size_t count) {
    size_t size = item_bytes * count;
    uint64_t address = size ? borrow_copy(borrowed, items, size) : 0;
    long result = (long)BORROW_CALL(borrowed, borrowed->target->serve, ledger_layout, step, address, count,
                                    borrowed->tracee.is_alone);
    if (size && !borrowed->failure) {
        target_read(borrowed->target, address, items, size);
        borrow_drop(borrowed, address, size);
    }
    return borrowed->failure ? ATTACH_FAILED : result;
}
