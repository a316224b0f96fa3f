/* include/schema/tables.h as data, for the code that treats all tables alike. */
#pragma once

#include "include/ledger/rows.h"

#include <stdbool.h>

struct schema_key {
    const char *name;
    enum key_type type;
};

struct table_schema {
    const char *name;
    bool has_stack;
    uint8_t key_count, amount_count;
    uint16_t row_bytes; /* of its struct, which ends in the amounts */
    const struct schema_key *keys;
    const char *const *amounts;
};

extern const struct table_schema table_schemas[STORED_TABLES], counters_schema;

/* The name of the event with bit number `bit`; NULL past the last. */
const char *schema_event_name(unsigned bit);

static inline const struct table_schema *schema_of_row(const struct ledger_record *row) {
    return &table_schemas[row->kind - RECORD_FIRST_TABLE];
}

static inline const uint32_t *schema_keys(const struct ledger_record *row) {
    return (const uint32_t *)(row + 1);
}

static inline const uint64_t *schema_amounts(const struct table_schema *schema, const struct ledger_record *row) {
    return (const uint64_t *)((const char *)row + schema->row_bytes) - schema->amount_count;
}
