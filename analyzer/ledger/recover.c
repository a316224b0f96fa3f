#include "analyzer/ledger/recover.h"

#include "analyzer/base/error.h"
#include "analyzer/ledger/scan.h"
#include "analyzer/ledger/snapshot.h"
#include "common/files.h"
#include "common/ledger_json.h"
#include "common/output.h"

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

/* A process can write anything to its ledger, even after it has given up the rights that the analyzer has. So the
 * path must still be the one that was checked, and the ledger alone is no reason to replace a file. */
static const char *publish(const struct ledger_view *view, const char *checked_output, char path[PATH_MAX]) {
    struct ledger_bytes output = ledger_view_text(view, view->header->output);
    if (output.length != strlen(checked_output) || memcmp(output.bytes, checked_output, output.length) != 0)
        return "the name of its output is damaged";
    if (!is_free_or_profile(checked_output))
        view->header->naming &= ~NAMING_FIRST_PROCESS;
    int error = output_publish(view, path);
    return error ? g_strerror(-error) : NULL;
}

/* Writes a dead process's profile, to `other_path` if that is given, and removes its ledger. Returns the profile's
 * path, or NULL if there was none to write or the ledger has to stay. */
static char *write_claimed(const struct scanned_ledger *ledger, const struct recover_witness *witness,
                           const char *other_path) {
    char path[PATH_MAX] = "";
    if (!ledger->file.header.written) {
        const char *cause = NULL;
        g_autoptr(Snapshot) snapshot = snapshot_create(&ledger->file, &cause);
        if (snapshot) {
            settle_ending(&snapshot->view, witness);
            int error = other_path ? output_write(&snapshot->view, other_path) : 0;
            cause = error ? g_strerror(-error) : other_path ? NULL : publish(&snapshot->view, ledger->output, path);
        }
        if (cause) {
            error_print("cannot write %s from the ledger %s%s, which is kept: %s", other_path ?: ledger->output,
                        ledger->folder, ledger->name, cause);
            return NULL;
        }
        if (other_path)
            g_strlcpy(path, other_path, sizeof(path));
    }
    unlinkat(ledger->folder_fd, ledger->name, 0);
    return *path ? g_strdup(path) : NULL;
}

/* Of two analyzers, the second waits for the first, and then finds the profile. */
static char *write_profile(const struct scanned_ledger *ledger, const struct recover_witness *witness,
                           const char *other_path) {
    int claim = ledger_file_claim(ledger->folder_fd, ledger->name, true);
    char *path = claim == -ENOENT ? NULL : write_claimed(ledger, witness, other_path);
    if (claim >= 0)
        close(claim);
    return path;
}

static char *resolve(const char *path) {
    return realpath(path, NULL) ?: g_canonicalize_filename(path, NULL);
}

/* Follows the links in the folders that exist, but not a link at the end: a profile would replace that. */
static char *resolve_folders(const char *path) {
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *real = resolve(folder);
    return g_canonicalize_filename(name, real);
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
    *search = (struct search){.path = folder ?: resolve_folders(g_str_has_suffix(path, "/") ? absolute : path)};
}

static bool is_meant_for(const struct scanned_ledger *ledger, const char *path) {
    if (ledger->output[0] != '/')
        return false;
    g_autofree char *output = resolve_folders(ledger->output);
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

static void announce(struct search *search, const struct scanned_ledger *ledger, const char *other_path) {
    g_autofree char *path = write_profile(ledger, NULL, other_path);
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
        announce(search, ledger, NULL);
}

/* A ledger folder that outlived its container names outputs that do not exist here. */
static void recover_in_place(const struct scanned_ledger *ledger, void *context) {
    if (why_unusable(ledger) || ledger->file.live || is_meant_for(ledger, ((struct search *)context)->path)) {
        recover_if_meant(ledger, context);
        return;
    }
    g_autofree char *path = g_strdup_printf("%sprof.%.*s.json", ledger->folder,
                                            (int)(strlen(ledger->name) - strlen(LEDGER_SUFFIX)), ledger->name);
    announce(context, ledger, path);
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
    const struct recover_place *place;
    const struct recover_witness *witness;
    uint64_t last_image_start_ns; /* of the witnessed pid: an exec that no wrapper saw leaves an earlier one too */
    GArray *running;
};

static bool is_of_run(const struct scanned_ledger *ledger, const struct run *run) {
    return !ledger->foreign && !ledger->file.refusal && strncmp(ledger->file.header.run, run->id, LEDGER_ID_BYTES) == 0;
}

static void find_last_image(const struct scanned_ledger *ledger, void *context) {
    struct run *run = context;
    if (is_of_run(ledger, run) && ledger->file.header.pid == run->witness->pid)
        run->last_image_start_ns = MAX(run->last_image_start_ns, ledger->file.header.start_ns);
}

static bool is_in_place(const struct scanned_ledger *ledger, const struct recover_place *place) {
    if (ledger->file.header.written || g_str_equal(ledger->output, "/dev/null"))
        return true; /* nothing will be written */
    g_autofree char *output = resolve_folders(ledger->output);
    g_autofree char *folder = g_path_get_dirname(output);
    g_autofree char *allowed = resolve(place->folder);
    g_autofree char *prefix = g_build_filename(allowed, "/", NULL);
    return g_str_equal(folder, allowed) || (place->or_below && g_str_has_prefix(folder, prefix));
}

static void recover_if_of_run(const struct scanned_ledger *ledger, void *context) {
    struct run *run = context;
    const struct ledger_header *header = &ledger->file.header;
    if (!is_of_run(ledger, run))
        return;
    bool witnessed = header->pid == run->witness->pid && header->start_ns == run->last_image_start_ns;
    /* A child that it forked may still hold the lock of a process that is known to be dead. */
    bool dead = witnessed || !ledger->file.live;
    if (dead && !is_in_place(ledger, run->place))
        error_print("the ledger %s%s is kept: it names %s, which is outside this run's output", ledger->folder,
                    ledger->name, ledger->output);
    else if (dead)
        g_free(write_profile(ledger, witnessed && header->ending != ENDING_EXEC ? run->witness : NULL, NULL));
    else if (!header->written)
        g_array_append_val(run->running, header->pid);
}

void recover_run(const char *folder, const char *run_id, const struct recover_place *place,
                 const struct recover_witness *witness, GArray *running) {
    struct run run = {.id = run_id, .place = place, .witness = witness, .running = running};
    scan_folder(folder, find_last_image, &run);
    scan_folder(folder, recover_if_of_run, &run);
}
