#include "analyzer/ledger/recover.h"

#include "analyzer/base/error.h"
#include "analyzer/document/edit.h"
#include "analyzer/ledger/naming.h"
#include "analyzer/ledger/scan.h"
#include "analyzer/ledger/snapshot.h"
#include "common/files.h"
#include "common/writer/ledger_json.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HEAD_BYTES = 64 };

static void settle_ending(const struct ledger_view *view, const struct recover_witness *witness) {
    struct ledger_header *header = view->header;
    if (witness) {
        bool exited = WIFEXITED(witness->wait_status);
        header->end_ns = header->ending == ENDING_RUNNING || !header->end_ns ? witness->end_ns : header->end_ns;
        header->usage.child_rss_bytes =
            header->usage.page_bytes ? header->usage.child_rss_bytes : witness->peak_rss_bytes;
        header->ending = exited ? ENDING_EXIT : ENDING_SIGNAL;
        header->ending_code = exited ? WEXITSTATUS(witness->wait_status) : WTERMSIG(witness->wait_status);
    } else if (header->ending == ENDING_RUNNING || !header->end_ns) {
        header->ending = header->ending == ENDING_RUNNING ? ENDING_UNKNOWN : header->ending;
        header->end_ns = ledger_json_last_seen_ns(view);
    }
}

static bool is_free_or_profile(const char *path) {
    char head[HEAD_BYTES];
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return files_read(path, head, sizeof(head)) == 0 ||
               g_regex_match_simple("^\\{\\s*\"format\":\\s*\"libprof\"", head, G_REGEX_RAW, 0);
    return true;
}

/* The file's name was made while its process had the rights of the file's owner. */
static int pid_of(const struct scanned_ledger *ledger) {
    return (int)strtol(ledger->name, NULL, 10);
}

struct claim {
    const struct scanned_ledger *ledger;
    const char *output; /* as LIBPROF_OUTPUT */
    unsigned naming;    /* enum ledger_naming, beside what the output says */
    const struct recover_witness *witness;
};

/* Returns why it failed, or NULL. */
static const char *publish(const struct claim *claim, const struct ledger_view *view, char path[PATH_MAX]) {
    struct ledger_bytes named = ledger_view_text(view, view->header->program);
    g_autofree char *program = g_strndup(named.bytes, named.length);
    struct output_name name;
    if (!naming_init(&name, claim->output, program, pid_of(claim->ledger), view->header->start_unix_ns))
        return "a folder on the way is a link";
    g_strlcpy(name.id, strchr(claim->ledger->name, '-') ? strchr(claim->ledger->name, '-') + 1 : "", sizeof(name.id));
    name.naming |= claim->naming & (is_free_or_profile(name.path) ? ~0U : NAMING_HAS_PID);
    int error = output_publish_as(view, &name, path);
    return error ? g_strerror(-error) : NULL;
}

/* Writes a dead process's profile and removes its ledger. Returns the profile's path, or NULL if there was none to
 * write or the ledger has to stay. */
static char *write_claimed(const struct claim *claim) {
    const struct scanned_ledger *ledger = claim->ledger;
    char path[PATH_MAX] = "";
    if (!ledger->file.header.written) {
        const char *cause = NULL;
        g_autoptr(Snapshot) snapshot = snapshot_create(&ledger->file, &cause);
        if (snapshot) {
            settle_ending(&snapshot->view, claim->witness);
            cause = publish(claim, &snapshot->view, path);
        }
        if (cause) {
            error_print("cannot write %s from the ledger %s%s, which is kept: %s", *path ? path : ledger->output,
                        ledger->folder, ledger->name, cause);
            return NULL;
        }
    }
    unlinkat(ledger->folder_fd, ledger->name, 0);
    if (ledger->file.header.naming & NAMING_FIRST_PROCESS && lseek(ledger->folder_fd, 0, SEEK_SET) == 0)
        ledger_folder_remove_rules(ledger->folder_fd, pid_of(ledger));
    return *path ? g_strdup(path) : NULL;
}

/* Of two analyzers, the second waits for the first, and then finds the profile. */
static char *write_profile(const struct claim *claim) {
    int fd = ledger_file_claim(claim->ledger->folder_fd, claim->ledger->name, true);
    char *path = fd == -ENOENT ? NULL : write_claimed(claim);
    if (fd >= 0)
        close(fd);
    return path;
}

struct search {
    char *path; /* resolved */
    unsigned written;
    int pending_pid;
    char *unusable; /* a ledger that might have been meant for the path, and why it was not read */
};

static void search_init(struct search *search, const char *path) {
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    char *folder = g_file_test(path, G_FILE_TEST_IS_DIR) ? realpath(path, NULL) : NULL;
    *search = (struct search){.path = folder ?: naming_resolve_folders(g_str_has_suffix(path, "/") ? absolute : path)};
}

static bool is_meant_for(const struct scanned_ledger *ledger, const char *path) {
    if (ledger->output[0] != '/')
        return false;
    g_autofree char *output = naming_resolve_folders(ledger->output);
    g_autofree char *folder = g_path_get_dirname(output);
    const char *suffix = g_str_has_suffix(output, ".json") ? ".json" : "";
    g_autofree char *beside =
        g_strdup_printf("%.*s.%d%s", (int)(strlen(output) - strlen(suffix)), output, ledger->file.header.pid, suffix);
    return g_str_equal(output, path) || g_str_equal(folder, path) || g_str_equal(beside, path);
}

static const char *why_unusable(const struct scanned_ledger *ledger) {
    if (ledger->foreign)
        return "it is not a regular file of this user's";
    return ledger->file.live ? NULL : ledger->file.refusal;
}

/* The profile goes to the path that was asked for. In a folder it gets the default name. */
static void announce(struct search *search, const struct scanned_ledger *ledger) {
    g_autofree char *named = naming_resolve_folders(ledger->output), *folder = g_path_get_dirname(named);
    g_autofree char *asked = g_strconcat(search->path, g_str_equal(folder, search->path) ? "/" : "", NULL);
    g_autofree char *output = naming_escape(asked);
    unsigned naming = g_str_equal(named, search->path) ? ledger->file.header.naming : NAMING_HAS_PID;
    g_autofree char *path = write_profile(&(struct claim){ledger, output, naming, NULL});
    if (path)
        error_print("process %d left no profile, so %s was written from its ledger", ledger->file.header.pid, path);
    search->written += path != NULL;
}

/* A process's pipes may close a moment before its ledger's lock goes, so whoever waited for those can be here first. */
static bool has_ended(const struct ledger_file *file) {
    enum { TRIES = 200, PAUSE_US = 5000 };
    bool is_ending = !file->refusal && !file->header.written &&
                     (file->header.ending == ENDING_EXIT || file->header.ending == ENDING_SIGNAL);
    for (int tries = 0; file->live && is_ending && tries < TRIES; tries++, g_usleep(PAUSE_US))
        if (flock(file->fd, LOCK_SH | LOCK_NB) == 0)
            return true;
    return !file->live;
}

static void recover_if_meant(const struct scanned_ledger *ledger, void *context) {
    struct search *search = context;
    const char *cause = why_unusable(ledger);
    if (cause && !search->unusable)
        search->unusable = g_strdup_printf("%s%s was not read: %s", ledger->folder, ledger->name, cause);
    if (!cause && is_meant_for(ledger, search->path) && has_ended(&ledger->file))
        announce(search, ledger);
}

/* A ledger folder that outlived its container names outputs that do not exist here. */
static void recover_in_place(const struct scanned_ledger *ledger, void *context) {
    if (why_unusable(ledger) || ledger->file.live)
        recover_if_meant(ledger, context);
    else
        announce(context, ledger);
}

static bool holds_a_profile(const char *path) {
    g_autoptr(GDir) listing = g_dir_open(path, 0, NULL);
    for (const char *name; listing && (name = g_dir_read_name(listing));)
        if (g_str_has_suffix(name, ".json"))
            return true;
    return !listing && g_file_test(path, G_FILE_TEST_EXISTS);
}

unsigned recover_output(const char *path) {
    struct search search;
    search_init(&search, path);
    scan_usual_folders(recover_if_meant, &search);
    /* Where the user names the folder of the run's ledgers, one that lies elsewhere explains nothing. */
    if (search.unusable && !g_str_has_prefix(search.unusable, g_getenv("LIBPROF_LEDGER_DIR") ?: ""))
        g_clear_pointer(&search.unusable, g_free);
    scan_folder(search.path, recover_in_place, &search);
    /* Nobody can tell whom such a ledger was meant for, so it is mentioned only when it may explain a failure. */
    if (search.unusable && !holds_a_profile(search.path))
        error_print("%s", search.unusable);
    g_free(search.unusable);
    g_free(search.path);
    return search.written;
}

static void note_if_pending(const struct scanned_ledger *ledger, void *context) {
    struct search *search = context;
    if (!ledger->foreign && ledger->file.live && is_meant_for(ledger, search->path) &&
        (!search->pending_pid || ledger->file.header.naming & NAMING_FIRST_PROCESS))
        search->pending_pid = ledger->file.header.pid;
}

int recover_pending_pid(const char *path) {
    struct search search;
    search_init(&search, path);
    scan_usual_folders(note_if_pending, &search);
    g_free(search.path);
    return search.pending_pid;
}

struct run {
    const char *id;
    const char *output;
    const struct recover_witness *witness;
    uint64_t last_image_start_ns; /* of the witnessed pid: an exec that no wrapper saw leaves an earlier one too */
    GArray *running;
};

static bool is_of_run(const struct scanned_ledger *ledger, const struct run *run) {
    return !ledger->foreign && !ledger->file.refusal && strncmp(ledger->file.header.run, run->id, LEDGER_ID_BYTES) == 0;
}

static void find_last_image(const struct scanned_ledger *ledger, void *context) {
    struct run *run = context;
    if (is_of_run(ledger, run) && pid_of(ledger) == run->witness->pid)
        run->last_image_start_ns = MAX(run->last_image_start_ns, ledger->file.header.start_ns);
}

static void recover_if_of_run(const struct scanned_ledger *ledger, void *context) {
    struct run *run = context;
    const struct ledger_header *header = &ledger->file.header;
    if (!is_of_run(ledger, run))
        return;
    bool witnessed = pid_of(ledger) == run->witness->pid && header->start_ns == run->last_image_start_ns;
    /* A child that it forked may still hold the lock of a process that is known to be dead. */
    if (!witnessed && ledger->file.live) {
        if (!header->written)
            g_array_append_val(run->running, header->pid);
        return;
    }
    bool is_first = pid_of(ledger) == run->witness->pid;
    g_autofree char *path =
        write_profile(&(struct claim){ledger, run->output, is_first ? NAMING_FIRST_PROCESS : 0,
                                      witnessed && header->ending != ENDING_EXEC ? run->witness : NULL});
    g_autoptr(GError) error = NULL;
    if (path && is_first && !edit_mark_rights(path, run->witness->rights, &error))
        error_print("%s", error->message);
}

void recover_run(const char *folder, const char *run_id, const char *output, const struct recover_witness *witness,
                 GArray *running) {
    struct run run = {.id = run_id, .output = output, .witness = witness, .running = running};
    scan_folder(folder, find_last_image, &run);
    scan_folder(folder, recover_if_of_run, &run);
}
