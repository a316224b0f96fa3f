/* A struct for the rows of each table: `struct waits_row`, whose records are of the kind RECORD_WAITS.
 * The writer works out the rows of heap, pools and counters from other records. */
#pragma once

#include "include/ledger/record.h"

#define LEDGER_KEY(name, type) uint32_t name;
#define LEDGER_AMOUNT(name) uint64_t name;
#define LEDGER_ROW(id, table)                                                                                          \
    struct table##_row {                                                                                               \
        struct ledger_record head;                                                                                     \
        id##_COLUMNS(LEDGER_KEY, SCHEMA_SKIP) id##_COLUMNS(SCHEMA_SKIP, LEDGER_AMOUNT)                                 \
    };

SCHEMA_TABLES(LEDGER_ROW)
LEDGER_ROW(COUNTERS, counters)
