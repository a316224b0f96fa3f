/* The ledger of a running process. */
#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"
#include "analyzer/ledger/snapshot.h"
#include "analyzer/symbols/replaced.h"
#include "common/task.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RETRY_US = 2000, PATIENCE_US = 1000000 };

struct hunt {
    long user;     /* its effective one */
    int inner_pid; /* as the process sees it, in its own pid namespace */
    bool maps_told, has_library, has_foreign_ledger;
    const char *cause; /* why a ledger that was found could not be read */
    struct snapshot *snapshot;
};

/* Leaves `inner_pid` 0 if there is no such process. */
static void read_status(struct hunt *hunt, int pid) {
    g_autofree char *status = proc_read(pid, pid, "status", NULL);
    hunt->user = status ? proc_status_user(status) : (long)geteuid();
    hunt->inner_pid = status ? (int)proc_status_number(status, "NStgid", 10) ?: pid : 0;
}

/* A child has its parent's ledger mapped for a while, so the name must be right too. */
static bool is_named_for(const char *name, int pid) {
    const char *rest = name;
    return text_read_number(&rest, 10) == (uint64_t)pid && *rest == '-';
}

static void take_file(struct hunt *hunt, const struct ledger_file *file) {
    if (!hunt->snapshot && file->live)
        hunt->snapshot = snapshot_create(file, &hunt->cause);
}

/* The path is the process's word, so the file must be its user's or ours: nobody gets root to show a third one's. */
static void try_path(struct hunt *hunt, const char *path) {
    struct ledger_file file;
    int error = ledger_file_open(AT_FDCWD, path, &file);
    if (error == -EPERM)
        error = ledger_file_open_of(hunt->user, AT_FDCWD, path, &file);
    hunt->has_foreign_ledger |= error == -EPERM;
    if (error)
        return;
    take_file(hunt, &file);
    close(file.fd);
}

/* Returns false if the maps tell nothing: the process forbids reading them, or its first thread has ended. */
static bool search_maps(struct hunt *hunt, int pid) {
    g_autoptr(GArray) maps = proc_read_maps(pid, pid);
    if (!maps || !maps->len)
        return false;
    for (unsigned i = 0; i < maps->len && !hunt->snapshot; i++) {
        const char *path = g_array_index(maps, struct proc_mapping, i).path;
        const char *name = *path == '/' ? strrchr(path, '/') + 1 : "";
        hunt->has_library |= g_str_has_prefix(name, "libprof");
        if (!is_named_for(name, hunt->inner_pid))
            continue;
        if (g_str_has_suffix(name, LEDGER_SUFFIX " (deleted)"))
            hunt->cause = "its ledger has been deleted";
        if (!g_str_has_suffix(name, LEDGER_SUFFIX))
            continue;
        g_autofree char *in_its_root = g_strdup_printf("/proc/%d/root%s", pid, path);
        try_path(hunt, path);
        try_path(hunt, in_its_root);
    }
    return true;
}

static void search_folder(struct hunt *hunt, const char *folder) {
    g_autoptr(GDir) listing = folder ? g_dir_open(folder, 0, NULL) : NULL;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        if (is_named_for(name, hunt->inner_pid) && g_str_has_suffix(name, LEDGER_SUFFIX))
            try_path(hunt, path);
    }
}

static void search(struct hunt *hunt, int pid) {
    read_status(hunt, pid);
    hunt->maps_told = hunt->inner_pid && search_maps(hunt, pid);
    /* By name alone, a pid of another namespace could be taken for one of ours. */
    if (hunt->maps_told || hunt->inner_pid != pid)
        return;
    g_autofree char *own = g_strdup_printf(LEDGER_DEFAULT_FOLDER "%u", geteuid());
    g_autofree char *its = g_strdup_printf(LEDGER_DEFAULT_FOLDER "%ld", hunt->user);
    const char *const folders[] = {g_getenv("LIBPROF_LEDGER_DIR"), own, its};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
        search_folder(hunt, folders[i]);
}

/* From just before an exec until the library has started again, there is no ledger; for a part of that time there is
 * no environment either. A process that has ended has no program. */
static bool may_be_between_images(const struct hunt *hunt, int pid) {
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", pid);
    g_autofree char *program = g_file_read_link(link, NULL);
    g_autofree char *environment = NULL;
    size_t size = 0;
    if (!program || hunt->has_foreign_ledger || !g_file_get_contents(path, &environment, &size, NULL))
        return false;
    return hunt->has_library || !size || memmem(environment, size, "libprof", strlen("libprof"));
}

static const char *explain_failure(const struct hunt *hunt) {
    if (!hunt->inner_pid)
        return "there is no such process";
    if (hunt->cause)
        return hunt->cause;
    if (hunt->has_foreign_ledger)
        return "its ledger belongs to another user; run the analyzer as the user who started it, or as root";
    if (!hunt->maps_told)
        return "no ledger of its was found; it has ended, is another user's, or needs LIBPROF_LEDGER_DIR repeated";
    if (hunt->has_library)
        return "it keeps no ledger file: it is a child that is new or unprofiled, an attach has ended, or there was no "
               "room for one";
    return "it does not run under libprof; use `analyzer attach`, or start it with `analyzer run` or "
           "LD_PRELOAD=libprof.so";
}

struct snapshot *snapshot_of_process(int pid, GError **error) {
    struct hunt hunt;
    for (int64_t end_us = g_get_monotonic_time() + PATIENCE_US;; g_usleep(RETRY_US)) {
        hunt = (struct hunt){0};
        search(&hunt, pid);
        if (hunt.snapshot || hunt.cause == snapshot_too_large || g_get_monotonic_time() > end_us ||
            !may_be_between_images(&hunt, pid))
            break;
    }
    if (!hunt.snapshot)
        error_set(error, "pid %d: %s", pid, explain_failure(&hunt));
    return hunt.snapshot;
}

struct snapshot *snapshot_of_now(int pid, GError **error) {
    struct snapshot *snapshot = snapshot_of_process(pid, error);
    if (!snapshot)
        return NULL;
    const struct rights *rights = NULL;
    if (!rights_of_process(pid, &rights)) {
        snapshot_destroy(snapshot);
        error_set(error, "pid %d: there is no such process", pid);
        return NULL;
    }
    struct ledger_header *header = snapshot->view.header;
    snapshot->pid = pid;
    replaced_watch(pid);
    snapshot->rights = rights ?: snapshot->rights;
    header->ending = ENDING_RUNNING;
    header->end_ns = header->resident_ns = snapshot_now_ns() + (uint64_t)proc_clock_offset_ns(pid);
    task_read_resident(pid, &header->resident);
    task_refresh_all(&snapshot->view, pid);
    return snapshot;
}
