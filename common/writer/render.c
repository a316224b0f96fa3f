#include "common/writer/render.h"

#include "common/profile_format.h"

#include <string.h>

#define FITS(id, table) _Static_assert(sizeof(struct table##_row) <= RENDER_MAX_AMOUNTS * sizeof(uint64_t), #table);
SCHEMA_TABLES(FITS)
FITS(COUNTERS, counters)

void render_open_table(struct render *render, const struct table_schema *table) {
    struct json_writer *json = &render->json;
    json_writer_open(json, table->name, '{');
    json_writer_open(json, "columns", '[');
    json_writer_string(json, NULL, "thread");
    if (table->has_stack)
        json_writer_string(json, NULL, "stack");
    for (unsigned i = 0; i < table->key_count; i++)
        json_writer_string(json, NULL, table->keys[i].name);
    for (unsigned i = 0; i < table->amount_count; i++)
        json_writer_string(json, NULL, table->amounts[i]);
    json_writer_close(json, ']');
    json_writer_open(json, "rows", '[');
    render->table = table;
    memset(render->sums, 0, sizeof(render->sums));
}

void render_close_table(struct render *render) {
    json_writer_close(&render->json, ']');
    json_writer_close(&render->json, '}');
}

static void write_key(struct render *render, enum key_type type, uint32_t key) {
    struct json_writer *json = &render->json;
    switch (type) {
    case KEY_LOCK:
        json_writer_number(json, NULL, render_lock_group(render, key));
        break;
    case KEY_WAIT:
        json_writer_string(json, NULL, render_wait_kind(key));
        break;
    case KEY_THREAD:
        json_writer_number(json, NULL, key <= render->thread_count ? (int64_t)key - 1 : -1);
        break;
    case KEY_STACK:
        json_writer_number(json, NULL, render_stack(render, key) ?: -1);
        break;
    case KEY_NUMBER:
        json_writer_number(json, NULL, key & INT32_MAX);
        break;
    default:
        render_text_at(render, NULL, key);
    }
}

void render_row(struct render *render, const struct ledger_record *row) {
    const struct table_schema *table = render->table;
    const uint64_t *amounts = schema_amounts(table, row);
    uint64_t any = 0;
    for (unsigned i = 0; i < table->amount_count; i++)
        any |= __atomic_load_n(&amounts[i], __ATOMIC_ACQUIRE); /* its keys were stored before */
    if (!any || row->thread >= render->thread_count)
        return;
    json_writer_open(&render->json, NULL, '[');
    json_writer_number(&render->json, NULL, row->thread);
    if (table->has_stack)
        json_writer_number(&render->json, NULL, render_stack(render, row->stack));
    for (unsigned i = 0; i < table->key_count; i++)
        write_key(render, table->keys[i].type, schema_keys(row)[i]);
    for (unsigned i = 0; i < table->amount_count; i++) {
        uint64_t amount = amounts[i];
        int64_t kept = render_amount(render, amount <= PROFILE_MAX_COLUMN_SUM - render->sums[i] ? amount : UINT64_MAX);
        render->sums[i] += (uint64_t)kept;
        json_writer_number(&render->json, NULL, kept);
    }
    json_writer_close(&render->json, ']');
}

const char *render_wait_kind(uint32_t kind) {
    static const char *const names[] = {SCHEMA_WAITS(SCHEMA_NAME)};
    return names[kind < WAIT_KINDS ? kind : WAIT_NONE];
}

void render_text_at(struct render *render, const char *key, uint32_t ref) {
    struct ledger_bytes text = ledger_view_text(render->view, ref);
    json_writer_bytes(&render->json, key, text.bytes, text.length);
}

void render_histogram(struct render *render, const char *key, uint32_t ref) {
    const struct ledger_histogram *histogram = ledger_view_at(render->view, ref, RECORD_HISTOGRAM, LEDGER_CELL_BYTES);
    uint64_t buckets[LEDGER_BUCKETS];
    uint64_t total = 0;
    if (!histogram)
        return;
    if (ledger_view_at(render->view, ref, RECORD_HISTOGRAM, sizeof(*histogram)))
        memcpy(buckets, histogram->buckets, sizeof(buckets));
    else
        ledger_histogram_expand(histogram, memset(buckets, 0, sizeof(buckets)));
    for (unsigned i = 0; i < LEDGER_BUCKETS; i++) {
        int64_t count = render_amount(render, buckets[i]);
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
    json_writer_number(&render->json, "count", render_amount(render, total));
    json_writer_number(&render->json, "sum", render_amount(render, histogram->sum));
    json_writer_number(&render->json, "max", render_amount(render, histogram->max));
    json_writer_close(&render->json, '}');
}

int64_t render_lock_group(const struct render *render, uint32_t ref) {
    const struct ledger_lock_group *group = ledger_view_at(render->view, ref, RECORD_LOCK_GROUP, sizeof(*group));
    return group && group->index < render->group_count ? (int64_t)group->index : -1;
}

const struct ledger_lock *render_held_lock(const struct render *render, const struct ledger_held *held) {
    const struct ledger_lock *lock = ledger_view_at(render->view, held->lock, RECORD_LOCK, sizeof(*lock));
    return lock && lock->address == held->address ? lock : NULL;
}
