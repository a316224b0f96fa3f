#include "analyzer/input/fields.h"

#include "analyzer/base/error.h"

#include <inttypes.h>
#include <string.h>

void field_fail(struct reader *reader, const char *format, ...) {
    if (reader->failed)
        return;
    reader->failed = true;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *cause = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (reader->index != SIZE_MAX)
        error_set(reader->error, "%s[%zu]: %s", reader->part, reader->index, cause);
    else if (reader->part)
        error_set(reader->error, "%s: %s", reader->part, cause);
    else
        error_set(reader->error, "%s", cause);
}

json_t *field_typed(struct reader *reader, json_t *value, const char *name, json_type type) {
    static const char *const types[] = {[JSON_OBJECT] = "an object",
                                        [JSON_ARRAY] = "a list",
                                        [JSON_STRING] = "a string",
                                        [JSON_INTEGER] = "an integer"};
    if (!value || json_typeof(value) == type)
        return value;
    field_fail(reader, "%s is not %s", name, types[type]);
    return NULL;
}

json_t *field_enter(struct reader *reader, const json_t *process, const char *key, json_type type) {
    reader->part = NULL;
    reader->index = SIZE_MAX;
    json_t *value = field_typed(reader, KEY(process, key), type);
    reader->part = key;
    return value;
}

int64_t field_integer(struct reader *reader, json_t *value, const char *name, int64_t absent) {
    return field_typed(reader, value, name, JSON_INTEGER) ? json_integer_value(value) : absent;
}

int64_t field_amount(struct reader *reader, json_t *value, const char *name) {
    int64_t amount = field_integer(reader, value, name, 0);
    if (amount < 0)
        field_fail(reader, "%s is negative", name);
    return MAX(amount, 0);
}

int64_t field_bytes(struct reader *reader, json_t *value, const char *name) {
    int64_t bytes = field_amount(reader, value, name);
    return MIN(bytes, INT64_C(1) << 50);
}

int32_t field_index(struct reader *reader, json_t *value, const char *name, size_t count) {
    int64_t index = field_integer(reader, value, name, NONE);
    if (index >= NONE && index < (int64_t)count)
        return (int32_t)index;
    field_fail(reader, "there is no %s %" PRId64, name, index);
    return NONE;
}

const char *field_string(struct reader *reader, json_t *value, const char *name) {
    return json_string_value(field_typed(reader, value, name, JSON_STRING)) ?: "";
}

int32_t field_kind(struct reader *reader, json_t *value, const char *name) {
    const char *text = field_string(reader, value, name);
    int32_t kind = 0;
    while (kind < KIND_OTHER && strcmp(kinds[kind].name, text) != 0)
        kind++;
    return kind;
}

int32_t field_stack(struct reader *reader, json_t *value, const char *name) {
    /* The reader's own marker comes right after the stacks of the file. */
    int32_t stack = field_index(reader, value, name, (size_t)reader->process->unknown_stack);
    return stack == NONE ? reader->process->unknown_stack : stack;
}

static size_t find_column(const json_t *names, const char *column) {
    for (size_t i = 0; i < json_array_size(names); i++)
        if (g_strcmp0(json_string_value(json_array_get(names, i)), column) == 0)
            return i;
    return SIZE_MAX;
}

json_t *field_table(struct reader *reader, json_t *table, const char *const *columns, size_t required,
                    size_t *positions) {
    json_t *names = field_typed(reader, KEY(table, "columns"), JSON_ARRAY);
    json_t *rows = field_typed(reader, KEY(table, "rows"), JSON_ARRAY);
    if (table && !rows)
        field_fail(reader, "the table has no rows");
    for (size_t i = 0; columns[i]; i++) {
        positions[i] = find_column(names, columns[i]);
        if (positions[i] == SIZE_MAX && i < required && json_array_size(rows))
            field_fail(reader, "the column %s is missing", columns[i]);
    }
    FIELDS_EACH (reader, rows, row)
        if (json_array_size(row) != json_array_size(names))
            field_fail(reader, "the row does not have one value for each column");
    return reader->failed ? NULL : rows;
}

int32_t field_channel(struct reader *reader, json_t *value, const char *name) {
    return (int32_t)(field_amount(reader, value, name) & INT32_MAX);
}
