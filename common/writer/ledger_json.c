#include "common/writer/ledger_json.h"

#include "common/profile_format.h"
#include "common/schema.h"
#include "common/sys.h"
#include "common/writer/parts.h"

#include <string.h>

uint64_t ledger_json_last_seen_ns(const struct ledger_view *view) {
    uint64_t last_ns = view->header->seen_ns;
    LEDGER_EACH (view, RECORD_THREAD, const struct ledger_thread, thread) {
        const uint64_t signs_ns[] = {thread->start_ns, thread->end_ns, thread->wait.since_ns};
        for (size_t i = 0; i < COUNT_OF(signs_ns); i++)
            last_ns = signs_ns[i] > last_ns ? signs_ns[i] : last_ns;
    }
    return last_ns;
}

static void write_id(struct render *render, const char *key, const char *id) {
    json_writer_bytes(&render->json, key, id, strnlen(id, LEDGER_ID_BYTES - 1));
}

static void write_identity(struct render *render) {
    const struct ledger_header *header = render->header;
    struct json_writer *json = &render->json;
    write_id(render, "id", header->id[0] ? header->id : "unknown");
    write_id(render, "run", header->run);
    if (header->forked_from[0])
        write_id(render, "forked_from", header->forked_from);
    json_writer_number(json, "pid", render_amount(render, (uint64_t)header->pid));
    json_writer_number(json, "ppid", render_amount(render, (uint64_t)header->ppid));
    render_text_at(render, "program", header->program);
    json_writer_open(json, "command", '[');
    struct ledger_bytes command = ledger_view_text(render->view, header->command);
    for (size_t at = 0; at < command.length;) {
        size_t length = strnlen(command.bytes + at, command.length - at);
        json_writer_bytes(json, NULL, command.bytes + at, length);
        at += length + 1;
    }
    json_writer_close(json, ']');
    render_text_at(render, "host", header->host);
    render_text_at(render, "arch", header->arch);
    json_writer_number(json, "start_unix_ns", render_amount(render, header->start_unix_ns));
    json_writer_number(json, "start_monotonic_ns", render_amount(render, header->start_ns));
    json_writer_number(json, "duration_ns", render_time_ns(render, header->end_ns));
    render_text_at(render, "allocator", header->allocator);
    json_writer_bool(json, "own_malloc", header->own_malloc);
    if (header->attached)
        json_writer_bool(json, "attached", true);
    if (header->linked_allocator)
        json_writer_bool(json, "linked_allocator", true);
}

static void write_entry_points(struct render *render) {
    static const char *const statuses[] = {SCHEMA_ENTRIES(SCHEMA_NAME)};
    bool any = false;
    LEDGER_EACH (render->view, RECORD_ENTRY_POINT, const struct ledger_entry_point, entry) {
        if (!any)
            json_writer_open(&render->json, "entry_points", '[');
        any = true;
        json_writer_open(&render->json, NULL, '{');
        render_text_at(render, "name", entry->name);
        json_writer_string(&render->json, "status", statuses[entry->status % ENTRY_STATUSES]);
        json_writer_bool(&render->json, "pool", entry->is_pool);
        json_writer_close(&render->json, '}');
    }
    if (any)
        json_writer_close(&render->json, ']');
}

static void write_ending(struct render *render) {
    static const char *const kinds[] = {SCHEMA_ENDINGS(SCHEMA_NAME)};
    uint32_t ending = render->header->ending;
    json_writer_open(&render->json, "ending", '{');
    json_writer_string(&render->json, "kind", kinds[ending < COUNT_OF(kinds) ? ending : ENDING_UNKNOWN]);
    if (ending == ENDING_EXIT || ending == ENDING_SIGNAL)
        json_writer_number(&render->json, ending == ENDING_EXIT ? "status" : "signal", render->header->ending_code);
    if (render->header->exit_ns)
        json_writer_number(&render->json, "time_ns", render_time_ns(render, render->header->exit_ns));
    json_writer_close(&render->json, '}');
}

static void write_settings(struct render *render) {
    const struct ledger_settings *settings = &render->header->settings;
    struct json_writer *json = &render->json;
    json_writer_open(json, "settings", '{');
    json_writer_open(json, "events", '[');
    for (unsigned bit = 0; schema_event_name(bit); bit++)
        if (settings->events >> bit & 1)
            json_writer_string(json, NULL, schema_event_name(bit));
    json_writer_close(json, ']');
    json_writer_number(json, "sample_bytes", render_amount(render, settings->sample_bytes));
    json_writer_number(json, "cpu_hz", render_amount(render, settings->cpu_hz));
    json_writer_number(json, "min_wait_ns", render_amount(render, settings->min_wait_ns));
    json_writer_number(json, "max_wait_ns", render_amount(render, settings->max_wait_ns));
    json_writer_number(json, "delay_ns", render_amount(render, settings->delay_ns));
    json_writer_number(json, "duration_ns", render_amount(render, settings->duration_ns));
    json_writer_number(json, "depth", render_amount(render, settings->depth));
    static const char *const questions[] = {SCHEMA_QUESTIONS(SCHEMA_NAME)};
    uint64_t question = settings->question;
    if (question != QUESTION_ANY && question < QUESTIONS)
        json_writer_string(json, "for", questions[question]);
    json_writer_close(json, '}');
}

static void write_losses(struct render *render) {
    static const char *const names[] = {SCHEMA_LOSSES(SCHEMA_NAME)};
    uint64_t missing_bytes = (uint64_t)render->view->missing_cells * LEDGER_CELL_BYTES;
    json_writer_open(&render->json, "lost", '{');
    for (unsigned i = 0; i < LOSSES; i++)
        json_writer_number(&render->json, names[i],
                           render_amount(render, i == LOST_LEDGER_BYTES ? missing_bytes : render->header->lost[i]));
    json_writer_close(&render->json, '}');
}

static void write_unprofiled(struct render *render) {
    static const char *const causes[] = {SCHEMA_UNPROFILED(SCHEMA_NAME)};
    json_writer_open(&render->json, "unprofiled", '[');
    LEDGER_EACH (render->view, RECORD_UNPROFILED, const struct ledger_unprofiled, row) {
        if ((int64_t)row->count <= 0 || row->cause >= UNPROFILED_CAUSES)
            continue;
        json_writer_open(&render->json, NULL, '{');
        render_text_at(render, "program", row->program);
        json_writer_string(&render->json, "cause", causes[row->cause]);
        json_writer_number(&render->json, "count", render_amount(render, row->count));
        json_writer_close(&render->json, '}');
    }
    json_writer_close(&render->json, ']');
}

static void write_usage(struct render *render) {
    const struct ledger_header *header = render->header;
    uint64_t peak_rss_bytes = header->resident_ns == header->end_ns ? ledger_own_peak_bytes(&header->resident) : 0;
    json_writer_number(
        &render->json, "peak_rss_bytes",
        render_amount(render, peak_rss_bytes > header->peak_rss_bytes ? peak_rss_bytes : header->peak_rss_bytes));
    json_writer_number(&render->json, "profiler_code_bytes", render_amount(render, header->resident.code_bytes));
    json_writer_number(&render->json, "joint_peak_bytes", render_amount(render, (uint64_t)header->joint_peak_bytes));
    json_writer_open(&render->json, "usage", '{');
#define WRITE_USAGE(name) json_writer_number(&render->json, #name, render_amount(render, header->usage.name));
    SCHEMA_USAGE(WRITE_USAGE)
    json_writer_close(&render->json, '}');
    if (!header->quota.quota_us)
        return;
    json_writer_open(&render->json, "cpu_quota", '{');
#define WRITE_QUOTA(name) json_writer_number(&render->json, #name, render_amount(render, header->quota.name));
    SCHEMA_QUOTA(WRITE_QUOTA)
    json_writer_close(&render->json, '}');
}

static bool is_never_present(const struct render *render) {
    (void)render;
    return false;
}

static bool has_lifetimes(const struct render *render) {
    return render->header->settings.events & EVENT_LIFETIMES;
}

/* A table that is not listed is always written, and has just the rows that the ledger holds. */
static const struct {
    bool (*is_present)(const struct render *render);
    void (*add_rows)(struct render *render);
} special_tables[STORED_TABLES] = {
    [TABLE_HEAP] = {NULL, render_heap_rows},          [TABLE_LEAKS] = {render_has_leaks, NULL},
    [TABLE_LOST_MAPPINGS] = {render_has_leaks, NULL}, [TABLE_RETAINED] = {render_has_retention, NULL},
    [TABLE_LIFETIMES] = {has_lifetimes, NULL},        [TABLE_WAITS] = {NULL, render_unfinished_waits},
    [TABLE_BLAME] = {NULL, render_pending_blame},     [TABLE_POOLS] = {render_has_counters, render_pool_rows},
    [TABLE_WALL] = {is_never_present, NULL},
};

static void write_table(struct render *render, unsigned table) {
    if (special_tables[table].is_present && !special_tables[table].is_present(render))
        return;
    render_open_table(render, &table_schemas[table]);
    const struct ledger_record *row;
    for (uint32_t cursor = 0;
         (row = ledger_view_next(render->view, &cursor, RECORD_FIRST_TABLE + table, render->table->row_bytes));)
        render_row(render, row);
    if (special_tables[table].add_rows)
        special_tables[table].add_rows(render);
    render_close_table(render);
}

static int write_profile(const struct ledger_view *plain_view, int fd, struct json_sink *sink) {
    struct ledger_view indexed = *plain_view;
    const struct ledger_view *view = &indexed;
    struct ledger_index index;
    struct render render;
    ledger_view_index(&indexed, &index);
    render.view = view;
    render.header = view->header;
    render.clamped = render.root_count = render.thread_count = render.group_count = 0;
    LEDGER_EACH (view, RECORD_THREAD, const struct ledger_thread, thread)
        render.thread_count += render.thread_count < LEDGER_MAX_THREADS;
    LEDGER_EACH (view, RECORD_LOCK_GROUP, const struct ledger_lock_group, group)
        render.group_count += render.group_count < LEDGER_MAX_LOCK_GROUPS;
    render_count_stacks(&render);

    struct json_writer *json = &render.json;
    json_writer_init(json, fd, sink);
    json_writer_open(json, NULL, '{');
    json_writer_string(json, "format", "libprof");
    json_writer_number(json, "version", PROFILE_VERSION);
    json_writer_open(json, "processes", '[');
    json_writer_open(json, NULL, '{');
    write_identity(&render);
    write_ending(&render);
    write_settings(&render);
    write_losses(&render);
    write_unprofiled(&render);
    write_entry_points(&render);
    write_usage(&render);
    render_threads(&render);
    render_locks(&render);
    if (view->header->settings.events & EVENT_LOCK_ORDER)
        render_lock_orders(&render);
    render_peak_error(&render);
    for (unsigned table = 0; table < STORED_TABLES; table++)
        write_table(&render, table);
    if (view->header->settings.events & (EVENT_HEAP | EVENT_MMAP))
        render_timeline(&render);
    render_leak_scan(&render);
    render_counters(&render);
    render_slices(&render);
    render_history(&render);
    render_stacks(&render);
    if (render.clamped)
        json_writer_number(json, "clamped", (int64_t)render.clamped);
    json_writer_close(json, '}');
    json_writer_close(json, ']');
    json_writer_close(json, '}');
    return json_writer_finish(json);
}

int ledger_json_write(const struct ledger_view *view, int fd) {
    return write_profile(view, fd, NULL);
}

void ledger_json_feed(const struct ledger_view *view, struct json_sink *sink) {
    write_profile(view, -1, sink);
}
