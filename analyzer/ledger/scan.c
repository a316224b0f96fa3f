#include "analyzer/ledger/scan.h"

#include "common/files.h"

#include <errno.h>
#include <glib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool scan_is_live_in_run(const struct scanned_ledger *ledger, const char *run_id) {
    return !ledger->foreign && !ledger->file.refusal && ledger->file.live &&
           strncmp(ledger->file.header.run, run_id, LEDGER_ID_BYTES) == 0;
}

static void add_name(const char *name, void *names) {
    if (g_str_has_suffix(name, LEDGER_SUFFIX))
        g_ptr_array_add(names, g_strdup(name));
}

static void scan_open_folder(int folder_fd, const char *chosen, scan_visitor *visit, void *context) {
    char folder[PATH_MAX];
    struct text text = TEXT_OVER(folder);
    ledger_folder_path(&text, chosen);
    /* Listed first, since a visitor may change the folder. */
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    files_list(folder_fd, add_name, names);
    for (unsigned i = 0; i < names->len; i++) {
        struct scanned_ledger ledger = {.folder_fd = folder_fd, .folder = folder, .name = names->pdata[i]};
        int error = ledger_file_open(folder_fd, ledger.name, &ledger.file);
        ledger.foreign = error == -EPERM;
        if (!error && !ledger.file.refusal)
            ledger_file_read_output(&ledger.file, ledger.output);
        if (!error || ledger.foreign)
            visit(&ledger, context);
        if (!error)
            close(ledger.file.fd);
    }
    close(folder_fd);
}

void scan_folder(const char *folder, scan_visitor *visit, void *context) {
    int fd = ledger_folder_open(folder, false);
    if (fd >= 0)
        scan_open_folder(fd, folder, visit, context);
}

static bool is_own_folder(const char *chosen) {
    char own[PATH_MAX];
    struct text text = TEXT_OVER(own);
    ledger_folder_path(&text, NULL);
    struct stat a;
    struct stat b;
    return stat(chosen, &a) == 0 && stat(own, &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

void scan_usual_folders(scan_visitor *visit, void *context) {
    const char *chosen = g_getenv("LIBPROF_LEDGER_DIR");
    if (chosen && *chosen && !is_own_folder(chosen))
        scan_folder(chosen, visit, context);
    scan_folder(NULL, visit, context);
}
