/* A ledger in plain memory, in place of sys/ledger.c. */
#include "preload/sys/ledger.h"

static _Alignas(LEDGER_CELL_BYTES) char chunk[LEDGER_CHUNK_BYTES];

struct ledger_view ledger;

__attribute__((constructor)) static void begin(void) {
    ledger.header = (void *)(ledger.chunks[0] = chunk);
    ledger.header->cells = sizeof(struct ledger_header) / LEDGER_CELL_BYTES;
    ledger.header->window_end_ns = UINT64_MAX;
}

uint32_t ledger_add(struct ledger_record head, size_t size) {
    uint32_t ref = ledger.header->cells;
    head.cells = (uint8_t)(ROUND_UP(size, LEDGER_CELL_BYTES) / LEDGER_CELL_BYTES);
    *(struct ledger_record *)ledger_at(ref) = head;
    ledger.header->cells += head.cells;
    return ref;
}

uint32_t ledger_add_string(const char *string __attribute__((unused))) {
    return LEDGER_ADD(RECORD_TEXT, struct ledger_text);
}
