#include "analyzer/input/reader.h"

#include "analyzer/base/error.h"
#include "analyzer/base/words.h"
#include "analyzer/derive/derive.h"
#include "analyzer/input/fields.h"
#include "common/profile_format.h"

#include <inttypes.h>

static const char *read_text(struct reader *reader, json_t *value, const char *name) {
    return words_intern(field_string(reader, value, name));
}

static void read_identity(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    process->id = read_text(reader, KEY(source, "id"));
    if (!*process->id)
        field_fail(reader, "a process has no id");
    process->run = read_text(reader, KEY(source, "run"));
    process->forked_from = read_text(reader, KEY(source, "forked_from"));
    process->program = read_text(reader, KEY(source, "program"));
    process->host = read_text(reader, KEY(source, "host"));
    process->arch = read_text(reader, KEY(source, "arch"));
    process->allocator = read_text(reader, KEY(source, "allocator"));
    process->pid = field_amount(reader, KEY(source, "pid"));
    process->ppid = field_amount(reader, KEY(source, "ppid"));
    process->start_unix_ns = field_amount(reader, KEY(source, "start_unix_ns"));
    process->start_monotonic_ns = field_amount(reader, KEY(source, "start_monotonic_ns"));
    process->duration_ns = field_amount(reader, KEY(source, "duration_ns"));
    process->to_ns = MIN(process->duration_ns, PROFILE_MAX_TIME_NS);
    process->paused_ns = field_amount(reader, KEY(source, "paused_ns"));
    process->peak_error_bytes = field_amount(reader, KEY(source, "peak_error_bytes"));
    process->own_malloc = json_is_true(json_object_get(source, "own_malloc"));
    process->linked_allocator = json_is_true(json_object_get(source, "linked_allocator"));
    process->attached = json_is_true(json_object_get(source, "attached"));

    g_autoptr(GString) command = g_string_new(NULL);
    json_t *words = field_enter(reader, source, "command", JSON_ARRAY);
    size_t first_length = 0;
    FIELDS_EACH (reader, words, word) {
        words_append_quoted(command, field_string(reader, word, "the argument"));
        first_length = first_length ?: command->len;
    }
    process->command = words_intern(command->str);
    process->arguments = words_intern(command->str + first_length);

    json_t *ending = field_enter(reader, source, "ending", JSON_OBJECT);
    process->ending.kind = ending ? read_text(reader, KEY(ending, "kind")) : words_intern("unknown");
    process->ending.status = field_integer(reader, KEY(ending, "status"), 0);
    process->ending.signal = field_integer(reader, KEY(ending, "signal"), 0);
    process->ending.time_ns = field_amount(reader, KEY(ending, "time_ns"));

    json_t *leak_scan = field_enter(reader, source, "leak_scan", JSON_OBJECT);
    process->leak_scan = read_text(reader, KEY(leak_scan, "status"));
    process->leak_scan_wide = json_is_true(json_object_get(leak_scan, "wide"));
    process->scan_ns = field_amount(reader, KEY(leak_scan, "time_ns"));
    process->scan_pause_ns = field_amount(reader, KEY(leak_scan, "pause_ns"));
}

static void read_settings(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    json_t *settings = field_enter(reader, source, "settings", JSON_OBJECT);
    process->settings.sample_bytes = field_amount(reader, KEY(settings, "sample_bytes"));
    process->settings.cpu_hz = field_amount(reader, KEY(settings, "cpu_hz"));
    process->settings.min_wait_ns = field_amount(reader, KEY(settings, "min_wait_ns"));
    process->settings.max_wait_ns = field_amount(reader, KEY(settings, "max_wait_ns"));
    process->settings.delay_ns = field_amount(reader, KEY(settings, "delay_ns"));
    process->settings.duration_ns = field_amount(reader, KEY(settings, "duration_ns"));
    process->settings.depth = field_amount(reader, KEY(settings, "depth"));
    static const char *const questions[] = {SCHEMA_QUESTIONS(SCHEMA_NAME)};
    const char *question = read_text(reader, KEY(settings, "for"));
    for (enum question i = 0; i < QUESTIONS; i++)
        if (g_str_equal(question, questions[i]))
            process->settings.question = i;
    json_t *events = field_typed(reader, KEY(settings, "events"), JSON_ARRAY);
    process->settings.events = g_new0(const char *, json_array_size(events) + 3);
    FIELDS_EACH (reader, events, event)
        process->settings.events[reader->index] = read_text(reader, event, "the event");
    /* A scan that was asked for stands for these. */
    const char *const scanned[] = {"leaks", "retention"};
    for (size_t i = 0, count = json_array_size(events); process->scan_ns && i < G_N_ELEMENTS(scanned); i++)
        if (!process_has_event(process, scanned[i]))
            process->settings.events[count++] = words_intern(scanned[i]);
}

static void read_usage(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    process->peak_rss_bytes = field_bytes(reader, KEY(source, "peak_rss_bytes"));
    process->profiler_code_bytes = field_bytes(reader, KEY(source, "profiler_code_bytes"));
    process->joint_peak_bytes = field_bytes(reader, KEY(source, "joint_peak_bytes"));
    json_t *usage = field_enter(reader, source, "usage", JSON_OBJECT);
#define READ_USAGE(name) process->usage.name = field_bytes(reader, KEY(usage, #name));
    SCHEMA_USAGE(READ_USAGE)
    json_t *quota = field_enter(reader, source, "cpu_quota", JSON_OBJECT);
#define READ_QUOTA(name) process->cpu_quota.name = field_bytes(reader, KEY(quota, #name));
    SCHEMA_QUOTA(READ_QUOTA)
}

static void read_losses(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    json_t *lost = field_enter(reader, source, "lost", JSON_OBJECT);
    process->losses = g_new(struct loss, json_object_size(lost));
    for (void *at = json_object_iter(lost); at; at = json_object_iter_next(lost, at)) {
        const char *what = words_intern(json_object_iter_key(at));
        int64_t count = field_amount(reader, json_object_iter_value(at), what);
        if (count)
            process->losses[process->loss_count++] = (struct loss){what, count};
    }
}

static void read_unprofiled(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    json_t *list = field_enter(reader, source, "unprofiled", JSON_ARRAY);
    process->unprofiled = g_new(struct unprofiled, json_array_size(list));
    FIELDS_EACH (reader, list, item) {
        struct unprofiled *unprofiled = &process->unprofiled[process->unprofiled_count++];
        unprofiled->program = read_text(reader, KEY(item, "program"));
        unprofiled->cause = read_text(reader, KEY(item, "cause"));
        unprofiled->count = field_amount(reader, KEY(item, "count"));
    }
}

static void read_entry_points(struct reader *reader, json_t *source) {
    static const char *const reasons[][2] = {SCHEMA_ENTRIES(SCHEMA_TEXT)};
    json_t *list = field_enter(reader, source, "entry_points", JSON_ARRAY);
    FIELDS_EACH (reader, list, item) {
        struct doubted_entry *doubted = &reader->process->doubted_entries[json_is_true(json_object_get(item, "pool"))];
        const char *status = read_text(reader, KEY(item, "status"));
        for (size_t i = 0; !doubted->reason && i < G_N_ELEMENTS(reasons); i++)
            if (g_str_equal(status, reasons[i][0]))
                *doubted = (struct doubted_entry){read_text(reader, KEY(item, "name")), reasons[i][1]};
    }
}

/* A file of another user's can say anything. One of root's says whose process it holds. */
static void read_rights(struct reader *reader, json_t *source, const struct rights *owner) {
    if (owner)
        json_object_set_new(source, "uid", json_integer(rights_user(owner)));
    int64_t user = field_amount(reader, KEY(source, "uid"));
    reader->process->rights = owner ?: rights_of_user((uid_t)MIN(user, UINT32_MAX));
}

static bool add_process(struct profile *profile, json_t *original, const char *file, const struct rights *owner,
                        GError **error) {
    /* What has been read is taken out of this shallow copy. */
    g_autoptr(json_t) source = json_copy(original);
    struct process *process = process_create();
    process->file = words_intern(file);
    process->folder = g_path_get_dirname(file);
    process->has_sizes = !profile->skips_sizes && json_object_get(source, "sizes");
    struct reader reader = {profile, process, NULL, SIZE_MAX, false, error};
    field_typed(&reader, source, "a process", JSON_OBJECT);
    read_identity(&reader, source);
    read_rights(&reader, source, owner);
    read_usage(&reader, source);
    read_settings(&reader, source);
    read_losses(&reader, source);
    read_unprofiled(&reader, source);
    read_entry_points(&reader, source);
    read_frames(&reader, source);
    read_saved_names(&reader, source);
    json_object_del(source, "names");
    if (profile->keeps_sources && !reader.failed)
        process->source_text = json_dumps(source, JSON_COMPACT | JSON_ENSURE_ASCII);
    read_locks(&reader, source);
    read_threads(&reader, source);
    read_lock_orders(&reader, source);
    read_tables(&reader, source);
    read_timeline(&reader, source);
    read_censuses(&reader, source);
    read_pages(&reader, source);
    read_retainers(&reader, source);
    read_tree(&reader, source);
    read_counters(&reader, source);
    read_slices(&reader, source);
    read_history(&reader, source);
    if (reader.failed) {
        process_destroy(process);
        return false;
    }
    static const char *const lists[] = {"modules", "frames", "stacks", "locks", "threads", "lock_orders"};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        json_object_del(source, lists[i]);
    process->source = json_deep_copy(source);
    derive_process(process);
    if (process->python.has_frames && process->python.module)
        g_hash_table_add(profile->interpreters, (void *)process->python.module);
    profile_add_process(profile, process);
    return true;
}

bool reader_is_profile(const json_t *document) {
    return g_strcmp0(json_string_value(json_object_get(document, "format")), "libprof") == 0;
}

bool reader_add_document(struct profile *profile, json_t *document, const char *file, const struct rights *owner,
                         GError **error) {
    if (!reader_is_profile(document))
        return error_set(error, "%s: not a libprof profile: it is JSON without \"format\": \"libprof\"", file);
    int64_t version = json_integer_value(json_object_get(document, "version"));
    if (version > PROFILE_VERSION)
        return error_set(error,
                         "%s: the profile is of version %" PRId64 ", and this analyzer reads up to %d; upgrade it",
                         file, version, PROFILE_VERSION);
    json_t *processes = json_object_get(document, "processes");
    if (version < 1 || !json_array_size(processes))
        return error_set(error, "%s: damaged profile: it has no %s", file,
                         version < 1 ? "\"version\" that is a whole number" : "processes");
    int64_t discarded = json_integer_value(json_object_get(document, "discarded"));
    profile->discarded = quantity_add(profile->discarded, MAX(discarded, 0));
    for (size_t i = 0; i < json_array_size(processes); i++) {
        if (!add_process(profile, json_array_get(processes, i), file, owner, error)) {
            g_prefix_error(error, "%s: damaged profile: ", file);
            return false;
        }
    }
    return true;
}
