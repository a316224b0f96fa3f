#include "analyzer/input/input.h"

#include "analyzer/base/error.h"
#include "analyzer/base/proc.h"
#include "analyzer/base/progress.h"
#include "analyzer/base/words.h"
#include "analyzer/cut/cut.h"
#include "analyzer/derive/children.h"
#include "analyzer/derive/copies.h"
#include "analyzer/derive/tree.h"
#include "analyzer/document/document.h"
#include "analyzer/input/partners.h"
#include "analyzer/input/reader.h"
#include "analyzer/input/siblings.h"
#include "analyzer/ledger/recover.h"
#include "common/discarded.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { HEAD_BYTES = 4096 };

struct profile *input_create(const struct input_options *options) {
    struct profile *profile = profile_create(names_create(&options->names), (GDestroyNotify)names_destroy);
    profile->keeps_sources = options->keep_sources;
    return profile;
}

void input_finish(struct profile *profile) {
    profile_sort(profile);
    children_credit_killed(profile);
    copies_derive(profile);
}

GPtrArray *input_take_processes(struct profile *profile) {
    return profile_take_processes(profile);
}

bool input_read_stream(struct profile *profile, FILE *stream, const char *name, GError **error) {
    g_autoptr(Document) document = document_parse(stream, name, error);
    return document && reader_add_document(profile, document->root, name, document->owner, error);
}

bool input_read_file(struct profile *profile, const char *path, GError **error) {
    g_autoptr(FILE) stream = document_open(path, error);
    return stream && input_read_stream(profile, stream, path, error);
}

bool input_starts_as_profile(FILE *stream) {
    char head[HEAD_BYTES + 1];
    text_file_skip_byte_order_mark(stream);
    size_t count = fread(head, 1, HEAD_BYTES, stream), kept = 0;
    rewind(stream);
    /* A profile that was saved as UTF-16 or UTF-32 is one too, so that it gets its error. */
    for (size_t i = 0; i < count; i++)
        if (head[i])
            head[kept++] = head[i];
    head[kept] = '\0';
    return g_regex_match_simple("^(\\xff\\xfe|\\xfe\\xff)?\\s*\\{.*\"format\"\\s*:\\s*\"libprof\"", head,
                                G_REGEX_RAW | G_REGEX_DOTALL, 0);
}

/* Other files are passed over, but a damaged profile is an error: leaving it out would give wrong totals. */
static bool read_folder_entry(struct profile *profile, const char *path, const char *name, unsigned *found,
                              GError **error) {
    if (name[0] == '.' || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return true;
    bool named_as_profile = g_pattern_match_simple("prof.*.json", name);
    g_autoptr(FILE) stream = document_open(path, named_as_profile ? error : NULL);
    if (!stream && !named_as_profile && g_str_has_suffix(name, ".json"))
        profile_warn(profile, "%s could not be opened; if it is a profile, it is missing from the totals.", path);
    if (!stream || !(named_as_profile || input_starts_as_profile(stream)))
        return stream || !named_as_profile;
    g_autoptr(Document) document = document_parse(stream, path, error);
    if (!document || !reader_is_profile(document->root))
        return document;
    ++*found;
    return reader_add_document(profile, document->root, path, document->owner, error);
}

static int compare_names(const void *left, const void *right) {
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static int64_t count_discarded(const char *folder, const char *run) {
    int fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int64_t count = fd < 0 ? 0 : discarded_count(fd, run);
    if (fd >= 0)
        close(fd);
    return count;
}

static bool fail_nothing_there(const char *path, const char *cause, GError **error) {
    int64_t discarded = count_discarded(path, NULL);
    if (discarded)
        return error_set(error, "%s: %s; the ledgers of %s killed process%s were discarded", path, cause,
                         COUNT_TEXT(discarded), discarded == 1 ? "" : "es");
    int pid = recover_pending_pid(path);
    if (pid)
        return error_set(error, "%s: no profile yet: its process still runs; read it with --pid %d", path, pid);
    return error_set(error, "%s: %s", path, cause);
}

static bool read_folder(struct profile *profile, const char *path, GError **error) {
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    if (!folder)
        return false;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder));)
        g_ptr_array_add(names, g_strdup(name));
    g_ptr_array_sort(names, compare_names);
    unsigned found = 0;
    for (unsigned i = 0; i < names->len; i++) {
        progress_show("Reading files", i, names->len);
        g_autofree char *entry = g_build_filename(path, names->pdata[i], NULL);
        if (!read_folder_entry(profile, entry, names->pdata[i], &found, error))
            return false;
    }
    return found || fail_nothing_there(path, "the folder holds no libprof profile", error);
}

struct loading {
    struct profile *profile;
    const struct input_options *options;
    GHashTable *seen; /* the paths that have been read, and the runs whose discarded ledgers have been counted */
    int64_t *discarded;
};

static void note_discarded(const struct loading *loading, const char *folder, const char *run) {
    g_autofree char *real = realpath(folder, NULL), *all = g_strconcat("all in ", real, NULL);
    if (real && !g_hash_table_contains(loading->seen, all) &&
        g_hash_table_add(loading->seen, g_strconcat(run ?: "all", " in ", real, NULL)))
        *loading->discarded = quantity_add(*loading->discarded, count_discarded(folder, run));
}

/* A ledger is counted in its own folder when it cannot be where its profile would have been. */
static void note_discarded_among_ledgers(const struct loading *loading) {
    g_autofree char *own = g_strdup_printf(LEDGER_DEFAULT_FOLDER "%u", geteuid());
    g_autoptr(GHashTable) runs = g_hash_table_new(NULL, NULL);
    PROCESSES_EACH (loading->profile, process) {
        if (!*process->run || !g_hash_table_add(runs, (void *)process->run))
            continue;
        note_discarded(loading, own, process->run);
        note_discarded(loading, g_getenv("LIBPROF_LEDGER_DIR") ?: own, process->run);
    }
}

static bool read_once(const struct loading *loading, const char *path, GError **error) {
    return !g_hash_table_add(loading->seen, g_strdup(path)) || input_read_file(loading->profile, path, error);
}

static bool read_run(const struct loading *loading, const char *path, GError **error) {
    if (!read_once(loading, path, error))
        return false;
    if (loading->options->alone)
        return true;
    g_autoptr(GPtrArray) siblings = siblings_find(path);
    for (unsigned i = 0; i < siblings->len; i++)
        if (!read_once(loading, siblings->pdata[i], error))
            return false;
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *run = siblings_run_of(path, NULL);
    if (run)
        note_discarded(loading, folder, run);
    return true;
}

static bool read_argument(const struct loading *loading, const char *path, GError **error) {
    if (strcmp(path, "-") == 0)
        return input_read_stream(loading->profile, stdin, "standard input", error);
    progress_clear();
    recover_output(path);
    struct stat status;
    if (stat(path, &status) != 0)
        return fail_nothing_there(path, g_strerror(errno), error);
    if (!S_ISDIR(status.st_mode))
        return read_run(loading, path, error);
    note_discarded(loading, path, NULL);
    return read_folder(loading->profile, path, error);
}

bool input_read_snapshot(struct profile *profile, const struct snapshot *snapshot, GError **error) {
    g_autoptr(Document) document = document_of_ledger(&snapshot->view);
    g_autofree char *name = g_strdup_printf("process %d", snapshot->pid);
    return reader_add_document(profile, document->root, name, snapshot->rights, error);
}

bool input_read_live(struct profile *profile, int pid, GError **error) {
    g_autoptr(Snapshot) snapshot = snapshot_of_now(pid, error);
    return snapshot && input_read_snapshot(profile, snapshot, error);
}

/* A process that ends meanwhile takes its ledger along, so it is read every so often and the last reading stands. */
static bool read_live_stretch(struct profile *profile, struct profile *before, const struct input_options *options,
                              GError **error) {
    enum { READINGS = 20, LEAST_STEP_US = 200000 };
    if (!input_read_live(before, options->pid, error))
        return false;
    const struct process *first = before->processes->pdata[0];
    int64_t read_ns = process_clock_ns(first, first->duration_ns) - proc_clock_offset_ns(options->pid);
    int64_t end_us = read_ns / 1000 + options->duration_ns / 1000 + 2;
    for (int64_t left_us = 1; left_us > 0;) {
        g_usleep((gulong)CLAMP(end_us - g_get_monotonic_time(), 0,
                               MAX(options->duration_ns / 1000 / READINGS, LEAST_STEP_US)));
        left_us = end_us - g_get_monotonic_time();
        if (input_read_live(profile, options->pid, profile->processes->len ? NULL : error))
            continue;
        if (!profile->processes->len)
            return false;
        profile_warn(profile, "Process %d ended before --duration did; this is its last reading.", options->pid);
        break;
    }
    return true;
}

static bool matches_process(GRegex *regex, const struct process *process) {
    return g_regex_match(regex, process->program, 0, NULL) || g_regex_match(regex, process->command, 0, NULL);
}

bool input_keeps_process(const struct input_options *options, const struct process *process) {
    return (!options->process || matches_process(options->process, process)) &&
           !(options->ignore_process && matches_process(options->ignore_process, process));
}

static void gather_unprofiled(struct profile *profile, const struct input_options *options) {
    PROCESSES_EACH (profile, process) {
        for (size_t i = 0; i < process->unprofiled_count; i++) {
            const struct unprofiled *row = &process->unprofiled[i];
            if (input_keeps_process(
                    options, &(struct process){.program = words_base_name(row->program), .command = row->program}))
                g_array_append_vals(profile->unprofiled, row, 1);
            else
                profile->ignores_unprofiled = true;
        }
    }
    profile->unseen_child_bytes = options->process || options->alone ? 0 : children_unseen_bytes(profile);
}

static bool filter_processes(struct profile *profile, const struct input_options *options, GError **error) {
    unsigned count = profile->processes->len;
    for (unsigned i = count; i-- > 0;) {
        if (!input_keeps_process(options, profile->processes->pdata[i]))
            profile_remove_process(profile, i);
    }
    if (profile->processes->len)
        return true;
    if (!count)
        return error_set(error, "no profile was named; --help shows how");
    return error_set(error, "%s leaves none of the %u process%s", options->process ? "--process" : "--ignore-process",
                     count, count == 1 ? "" : "es");
}

struct profile *input_load(const char *const *paths, const struct input_options *options, GError **error) {
    g_autoptr(Profile) profile = input_create(options);
    g_autoptr(Profile) before = options->pid && options->duration_ns ? input_create(options) : NULL;
    if (options->pid &&
        !(before ? read_live_stretch(profile, before, options, error) : input_read_live(profile, options->pid, error)))
        return NULL;
    if (options->pid && profile->processes->len == 1)
        partners_read(profile);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int64_t discarded = 0;
    const struct loading loading = {profile, options, seen, &discarded};
    for (const char *const *path = paths; *path; path++)
        if (!read_argument(&loading, *path, error))
            return NULL;
    if (*paths && !options->alone)
        note_discarded_among_ledgers(&loading);
    profile->discarded = MAX(profile->discarded, discarded); /* a saved profile has counted them already */
    input_finish(profile);
    gather_unprofiled(profile, options);
    if (!filter_processes(profile, options, error))
        return NULL;
    tree_derive(profile);
    if (options->from_ns || options->to_ns)
        return cut_to_stretch(profile, options->from_ns, options->to_ns, error);
    return before ? cut_since(profile, before->processes->pdata[0]) : g_steal_pointer(&profile);
}
