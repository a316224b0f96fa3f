/* What all records of the ledger share. */
#pragma once

#include "include/schema/kinds.h"
#include "include/schema/tables.h"

#include <stdbool.h>

enum {
    LEDGER_CELL_BYTES = 64,
    LEDGER_CHUNK_BYTES = 1 << 20, /* mapped one at a time; no record spans two */
    LEDGER_CHUNK_CELLS = LEDGER_CHUNK_BYTES / LEDGER_CELL_BYTES,
    LEDGER_MAX_CHUNKS = 512, /* so a ref has 23 bits */
    LEDGER_MAX_TEXT = 16000,
};

#define LEDGER_TABLE_RECORD(id, table) RECORD_##id,

enum record_kind {
    RECORD_NONE,
    SCHEMA_TABLES(LEDGER_TABLE_RECORD) /* see rows.h */
    RECORD_TEXT,
    RECORD_MODULE,
    RECORD_JIT_FILE,
    RECORD_FRAMES,
    RECORD_STACKS,
    RECORD_THREAD,
    RECORD_HISTOGRAM,
    RECORD_SITE,
    RECORD_FOREIGN_FREES,
    RECORD_COUNTER,
    RECORD_POOL_SITE,
    RECORD_LOCK_GROUP,
    RECORD_LOCK,
    RECORD_POINT,
    RECORD_UNPROFILED,
    RECORD_SLICE,
    RECORD_PERIOD,
    RECORD_NEST,
    RECORD_CENSUS,
    RECORD_RETAINER,
    RECORD_SUPPRESSION,
    RECORD_BIRTH,
    RECORD_ENTRY_POINT,
    RECORD_PAGES,
    RECORD_KINDS,
    RECORD_FIRST_TABLE = RECORD_NONE + 1,
};

struct ledger_record {
    uint8_t kind;
    uint8_t cells;
    uint16_t thread; /* index in the order of the thread records */
    uint32_t stack;
};

/* Bytes; a command's arguments each end in a NUL. */
struct ledger_text {
    struct ledger_record head;
    uint32_t length;
    char bytes[];
};
