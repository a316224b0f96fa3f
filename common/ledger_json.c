#include "common/ledger_json.h"

#include "common/ledger_render.h"
#include "common/profile_format.h"
#include "common/sys.h"

#include <string.h>

const char *ledger_json_event_name(unsigned bit) {
    static const char *const names[] = {"heap", "mmap", "locks", "blocking", "leaks", "cpu", "alloc-latency"};
    return bit < COUNT_OF(names) ? names[bit] : NULL;
}

uint64_t ledger_json_last_seen_ns(const struct ledger_view *view) {
    uint64_t last_ns = view->header->seen_ns;
    LEDGER_EACH (view, RECORD_THREAD, const struct ledger_thread, thread) {
        const uint64_t signs_ns[] = {thread->start_ns, thread->end_ns, thread->wait.since_ns};
        for (size_t i = 0; i < COUNT_OF(signs_ns); i++)
            last_ns = signs_ns[i] > last_ns ? signs_ns[i] : last_ns;
    }
    return last_ns;
}

void render_open_table(struct render *render, const char *name, const char *columns) {
    json_writer_open(&render->json, name, '{');
    json_writer_open(&render->json, "columns", '[');
    while (*columns) {
        size_t length = strcspn(columns, " ");
        json_writer_bytes(&render->json, NULL, columns, length);
        columns += length + (columns[length] == ' ');
    }
    json_writer_close(&render->json, ']');
    json_writer_open(&render->json, "rows", '[');
    memset(render->sums, 0, sizeof(render->sums));
}

void render_open_row(struct render *render, const struct ledger_record *record) {
    json_writer_open(&render->json, NULL, '[');
    json_writer_number(&render->json, NULL, record->thread);
    json_writer_number(&render->json, NULL, render_stack(render, record->stack));
}

void render_close_row(struct render *render, const uint64_t *amounts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        uint64_t amount = amounts[i] <= PROFILE_MAX_COLUMN_SUM - render->sums[i] ? amounts[i] : 0;
        render->sums[i] += amount;
        json_writer_number(&render->json, NULL, (int64_t)amount);
    }
    json_writer_close(&render->json, ']');
}

void render_close_table(struct render *render) {
    json_writer_close(&render->json, ']');
    json_writer_close(&render->json, '}');
}

void render_text_at(struct render *render, const char *key, uint32_t ref) {
    struct ledger_bytes text = ledger_view_text(render->view, ref);
    json_writer_bytes(&render->json, key, text.bytes, text.length);
}

void render_histogram(struct render *render, const char *key, uint32_t ref) {
    const struct ledger_histogram *histogram = ledger_view_at(render->view, ref, RECORD_HISTOGRAM, sizeof(*histogram));
    uint64_t total = 0;
    for (unsigned i = 0; histogram && i < LEDGER_BUCKETS; i++) {
        int64_t count = render_amount(histogram->buckets[i]);
        if (count == 0)
            continue;
        if (total == 0) {
            json_writer_open(&render->json, key, '{');
            json_writer_open(&render->json, "buckets", '[');
        }
        JSON_WRITER_ROW(&render->json, (int64_t)ledger_bucket_low(i), count);
        total = (total + (uint64_t)count) ?: 1;
    }
    if (total == 0)
        return;
    json_writer_close(&render->json, ']');
    json_writer_number(&render->json, "count", render_amount(total));
    json_writer_number(&render->json, "sum", render_amount(histogram->sum));
    json_writer_number(&render->json, "max", render_amount(histogram->max));
    json_writer_close(&render->json, '}');
}

static void write_id(struct render *render, const char *key, const char *id) {
    json_writer_bytes(&render->json, key, id, strnlen(id, LEDGER_ID_BYTES - 1));
}

static void write_identity(struct render *render) {
    const struct ledger_header *header = render->header;
    struct json_writer *json = &render->json;
    write_id(render, "id", header->id);
    write_id(render, "run", header->run);
    if (header->forked_from[0])
        write_id(render, "forked_from", header->forked_from);
    json_writer_number(json, "pid", header->pid);
    json_writer_number(json, "ppid", header->ppid);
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
    json_writer_number(json, "start_unix_ns", render_amount(header->start_unix_ns));
    json_writer_number(json, "start_monotonic_ns", render_amount(header->start_ns));
    json_writer_number(json, "duration_ns", render_time_ns(render, header->end_ns));
    render_text_at(render, "allocator", header->allocator);
    json_writer_bool(json, "own_malloc", header->own_malloc);
}

static void write_ending(struct render *render) {
    static const char *const kinds[] = {"running", "exit", "signal", "exec", "unknown"};
    uint32_t ending = render->header->ending;
    json_writer_open(&render->json, "ending", '{');
    json_writer_string(&render->json, "kind", kinds[ending < COUNT_OF(kinds) ? ending : ENDING_UNKNOWN]);
    if (ending == ENDING_EXIT || ending == ENDING_SIGNAL)
        json_writer_number(&render->json, ending == ENDING_EXIT ? "status" : "signal", render->header->ending_code);
    json_writer_close(&render->json, '}');
}

static void write_settings(struct render *render) {
    const struct ledger_settings *settings = &render->header->settings;
    struct json_writer *json = &render->json;
    json_writer_open(json, "settings", '{');
    json_writer_open(json, "events", '[');
    for (unsigned bit = 0; ledger_json_event_name(bit); bit++)
        if (settings->events >> bit & 1)
            json_writer_string(json, NULL, ledger_json_event_name(bit));
    json_writer_close(json, ']');
    json_writer_number(json, "sample_bytes", render_amount(settings->sample_bytes));
    json_writer_number(json, "cpu_hz", render_amount(settings->cpu_hz));
    json_writer_number(json, "min_wait_ns", render_amount(settings->min_wait_ns));
    json_writer_number(json, "max_wait_ns", render_amount(settings->max_wait_ns));
    json_writer_number(json, "delay_ns", render_amount(settings->delay_ns));
    json_writer_number(json, "duration_ns", render_amount(settings->duration_ns));
    json_writer_number(json, "depth", render_amount(settings->depth));
    json_writer_close(json, '}');
}

static void write_losses(struct render *render) {
    static const char *const names[LOSSES] = {"heap",    "mappings", "waits",    "samples", "stacks",
                                              "threads", "locks",    "counters", "switches"};
    json_writer_open(&render->json, "lost", '{');
    for (unsigned i = 0; i < LOSSES; i++)
        json_writer_number(&render->json, names[i], render_amount(render->header->lost[i]));
    json_writer_number(&render->json, "ledger_bytes", (int64_t)render->view->missing_cells * LEDGER_CELL_BYTES);
    json_writer_close(&render->json, '}');
}

static void write_unprofiled(struct render *render) {
    static const char *const causes[UNPROFILED_CAUSES] = {"other-libc", "other-cpu", "valgrind"};
    json_writer_open(&render->json, "unprofiled", '[');
    LEDGER_EACH (render->view, RECORD_UNPROFILED, const struct ledger_unprofiled, row) {
        if (!render_amount(row->count) || row->cause >= UNPROFILED_CAUSES)
            continue;
        json_writer_open(&render->json, NULL, '{');
        render_text_at(render, "program", row->program);
        json_writer_string(&render->json, "cause", causes[row->cause]);
        json_writer_number(&render->json, "count", render_amount(row->count));
        json_writer_close(&render->json, '}');
    }
    json_writer_close(&render->json, ']');
}

int ledger_json_write(const struct ledger_view *view, int fd) {
    struct render render;
    render.view = view;
    render.header = view->header;
    render.thread_count = render.group_count = 0;
    LEDGER_EACH (view, RECORD_THREAD, const struct ledger_thread, thread)
        render.thread_count += render.thread_count < LEDGER_MAX_THREADS;
    LEDGER_EACH (view, RECORD_LOCK_GROUP, const struct ledger_lock_group, group)
        render.group_count += render.group_count < LEDGER_MAX_LOCK_GROUPS;
    render_count_stacks(&render);

    struct json_writer *json = &render.json;
    json_writer_init(json, fd);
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
    render_threads(&render);
    render_waits(&render);
    render_memory(&render);
    render_counters(&render);
    render_stacks(&render);
    json_writer_close(json, '}');
    json_writer_close(json, ']');
    json_writer_close(json, '}');
    return json_writer_finish(json);
}
