/* The tables of include/schema/tables.h. */
#include "analyzer/base/words.h"
#include "analyzer/input/fields.h"
#include "common/profile_format.h"
#include "common/schema.h"

/* Each type of key has its place among the columns, whether the table has one or not. */
enum { THREAD, STACK, FIRST_KEY, FIRST_AMOUNT = FIRST_KEY + KEY_TYPES };
enum { MAX_COLUMNS = FIRST_AMOUNT + MAX(ROW_AMOUNTS, COUNTER_AMOUNTS) };

struct columns {
    const char *names[MAX_COLUMNS + 1];
    size_t positions[MAX_COLUMNS];
};

/* The `value, name` pair for a column, where a row's `values` and the table's `columns` are in scope. */
#define CELL(column) json_array_get(values, columns->positions[column]), columns->names[column]

/* Returns its rows. */
static json_t *open_table(struct reader *reader, json_t *source, const struct table_schema *schema,
                          struct columns *columns) {
    *columns = (struct columns){.names = {"thread", "stack"}};
    for (int type = 0; type < KEY_TYPES; type++)
        columns->names[FIRST_KEY + type] = "";
    for (int i = 0; i < schema->key_count; i++)
        columns->names[schema->has_stack ? FIRST_KEY + schema->keys[i].type : STACK] = schema->keys[i].name;
    for (int i = 0; i < schema->amount_count; i++)
        columns->names[FIRST_AMOUNT + i] = schema->amounts[i];
    json_t *table = field_enter(reader, source, schema->name, JSON_OBJECT);
    return field_table(reader, table, columns->names, FIRST_KEY, columns->positions);
}

static struct row read_row(struct reader *reader, json_t *values, const struct columns *columns, int64_t *sums) {
    const struct process *process = reader->process;
    bool has_kind = columns->positions[FIRST_KEY + KEY_WAIT] != SIZE_MAX;
    struct row row = {
        .thread = field_index(reader, CELL(THREAD), process->thread_count),
        .stack = field_stack(reader, CELL(STACK)),
        .lock = field_index(reader, CELL(FIRST_KEY + KEY_LOCK), process->lock_count),
        .kind = has_kind ? field_kind(reader, CELL(FIRST_KEY + KEY_WAIT)) : KIND_OTHER,
        .other_thread = field_index(reader, CELL(FIRST_KEY + KEY_THREAD), process->thread_count),
        .other_stack = field_index(reader, CELL(FIRST_KEY + KEY_STACK), (size_t)process->unknown_stack),
        .channel = field_channel(reader, CELL(FIRST_KEY + KEY_NUMBER)),
    };
    for (int i = 0; columns->names[FIRST_AMOUNT + i]; i++) {
        row.amounts[i] = field_amount(reader, CELL(FIRST_AMOUNT + i));
        sums[i] = quantity_add(sums[i], row.amounts[i]);
        if (sums[i] > PROFILE_MAX_COLUMN_SUM)
            field_fail(reader, "the sum of %s is too large", columns->names[FIRST_AMOUNT + i]);
    }
    return row;
}

/* In these tables one thread writes a row that is about another. */
static struct row turn_to_subject(enum table table, struct row row) {
    if (table == TABLE_LIFETIMES || (table == TABLE_BLAME && row.other_thread != NONE)) {
        row.thread = row.other_thread;
        row.other_thread = NONE;
    }
    return row;
}

void read_tables(struct reader *reader, json_t *source) {
    for (enum table table = 0; table < STORED_TABLES; table++) {
        struct columns columns;
        json_t *list = open_table(reader, source, &table_schemas[table], &columns);
        struct rows *rows = &reader->process->tables[table];
        rows->rows = g_new(struct row, json_array_size(list));
        FIELDS_EACH (reader, list, values)
            rows->rows[rows->count++] =
                turn_to_subject(table, read_row(reader, values, &columns, reader->profile->column_sums[table]));
        json_object_del(source, table_schemas[table].name);
    }
}

/* Its name is in the place of a stack. */
static struct counter read_counter(struct reader *reader, json_t *values, const struct columns *columns) {
    const struct process *process = reader->process;
    const char *name = field_string(reader, CELL(STACK));
    struct counter counter = {
        .thread = process_thread(process, field_index(reader, CELL(THREAD), process->thread_count)),
        .name = words_intern(name),
        .exact_name = words_intern_exact(name),
    };
    for (int i = 0; i < COUNTER_AMOUNTS; i++)
        counter.amounts[i] = field_amount(reader, CELL(FIRST_AMOUNT + i));
    return counter;
}

void read_counters(struct reader *reader, json_t *source) {
    struct process *process = reader->process;
    struct columns columns;
    json_t *list = open_table(reader, source, &counters_schema, &columns);
    process->counters = g_new(struct counter, json_array_size(list));
    FIELDS_EACH (reader, list, values)
        process->counters[process->counter_count++] = read_counter(reader, values, &columns);
    json_object_del(source, counters_schema.name);
}
