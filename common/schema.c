#include "common/schema.h"

#include "common/sys.h"

#include <stddef.h>

#define KEY_OF(name, type) {#name, KEY_##type},
#define NAME_OF(name) #name,
#define ONE(...) 1,
#define COUNT(...) (sizeof((char[]){0, __VA_ARGS__}) - 1)

#define DESCRIBE(id, table, with_stack)                                                                                \
    {                                                                                                                  \
        .name = #table, .has_stack = (with_stack), .key_count = COUNT(id##_COLUMNS(ONE, SCHEMA_SKIP)),                 \
        .amount_count = COUNT(id##_COLUMNS(SCHEMA_SKIP, ONE)), .row_bytes = sizeof(struct table##_row),                \
        .keys = (const struct schema_key[]){id##_COLUMNS(KEY_OF, SCHEMA_SKIP){0}},                                     \
        .amounts = (const char *const[]){id##_COLUMNS(SCHEMA_SKIP, NAME_OF)},                                          \
    }
#define DESCRIBE_TABLE(id, table) DESCRIBE(id, table, true),

const struct table_schema table_schemas[STORED_TABLES] = {SCHEMA_TABLES(DESCRIBE_TABLE)};
const struct table_schema counters_schema = DESCRIBE(COUNTERS, counters, false);

const char *schema_event_name(unsigned bit) {
    static const char *const names[] = {SCHEMA_EVENTS(SCHEMA_NAME)};
    return bit < COUNT_OF(names) ? names[bit] : NULL;
}
