/* The tables of amounts by thread and stack. */
#include "analyzer/input/fields.h"
#include "common/profile_format.h"

enum { THREAD, STACK, LOCK, KIND, OTHER_THREAD, OTHER_STACK, REFERENCES };

struct schema {
    const char *name;
    const char *references[REFERENCES];   /* NULL where the table has none */
    const char *amounts[ROW_AMOUNTS + 1]; /* in the order of struct row */
};

static const struct schema schemas[] = {
    [TABLE_HEAP] = {"heap",
                    {"thread", "stack"},
                    {"alloc_count", "alloc_bytes", "live_count", "live_bytes", "peak_bytes", "temp_count"}},
    [TABLE_LEAKS] = {"leaks", {"thread", "stack", [OTHER_STACK] = "root"}, {"count", "bytes"}},
    [TABLE_MAPPINGS] = {"mappings", {"thread", "stack"}, {"map_count", "mapped_bytes"}},
    [TABLE_WAITS] = {"waits",
                     {"thread", "stack", "lock", "kind", "waker_thread", "waker_stack"},
                     {"count", "wait_ns", "blocked_ns", "max_ns", "holding_ns"}},
    [TABLE_BLAME] = {"blame", {"thread", "stack", "lock", "state"}, {"blame_ns"}},
    [TABLE_CPU] = {"cpu", {"thread", "stack"}, {"samples", "cpu_ns"}},
    [TABLE_POOLS] = {"pools", {"thread", "stack"}, {"alloc_count", "alloc_bytes", "live_count", "live_bytes"}},
};

static struct row read_row(struct reader *reader, json_t *values, const char *const *columns, const size_t *positions,
                           int64_t *sums) {
    const struct process *process = reader->process;
    struct row row = {
        .thread = field_index(reader, CELL(THREAD), process->thread_count),
        .stack = field_stack(reader, CELL(STACK)),
        .lock = field_index(reader, CELL(LOCK), process->lock_count),
        .kind = positions[KIND] == SIZE_MAX ? KIND_OTHER : field_kind(reader, CELL(KIND)),
        .other_thread = field_index(reader, CELL(OTHER_THREAD), process->thread_count),
        .other_stack = field_index(reader, CELL(OTHER_STACK), (size_t)process->unknown_stack),
    };
    for (int i = 0; columns[REFERENCES + i]; i++) {
        row.amounts[i] = field_amount(reader, CELL(REFERENCES + i));
        sums[i] = quantity_add(sums[i], row.amounts[i]);
        if (sums[i] > PROFILE_MAX_COLUMN_SUM)
            field_fail(reader, "the sum of %s is too large", columns[REFERENCES + i]);
    }
    return row;
}

static void read_table(struct reader *reader, json_t *source, enum table table) {
    const struct schema *schema = &schemas[table];
    const char *columns[REFERENCES + ROW_AMOUNTS + 1] = {0};
    size_t positions[REFERENCES + ROW_AMOUNTS];
    for (int i = 0; i < REFERENCES; i++)
        columns[i] = schema->references[i] ?: "";
    for (int i = 0; schema->amounts[i]; i++)
        columns[REFERENCES + i] = schema->amounts[i];

    json_t *list =
        field_table(reader, field_enter(reader, source, schema->name, JSON_OBJECT), columns, STACK + 1, positions);
    struct rows *rows = &reader->process->tables[table];
    rows->rows = g_new(struct row, json_array_size(list));
    FIELDS_EACH (reader, list, values)
        rows->rows[rows->count++] = read_row(reader, values, columns, positions, reader->profile->column_sums[table]);
    json_object_del(source, schema->name);
}

void read_tables(struct reader *reader, json_t *source) {
    for (enum table table = 0; table < G_N_ELEMENTS(schemas); table++)
        read_table(reader, source, table);
}
