#include "preload/leaks/records.h"

#include "preload/sys/arena.h"

#include <string.h>

enum { SLAB_CELLS = 256, MAX_SLABS = 16384 };

static WIPED struct {
    uint32_t *slabs;
    uint32_t slab_count, used;
    bool is_copy;
} records;

void records_reserve(uint32_t cells) {
    records.slabs = records.slabs ?: arena_allocate(MAX_SLABS * sizeof(*records.slabs));
    while (records.slabs && records.slab_count * SLAB_CELLS < cells && records.slab_count < MAX_SLABS &&
           (records.slabs[records.slab_count] = ledger_add_cells(SLAB_CELLS)))
        records.slab_count++;
}

void records_begin(bool is_copy) {
    for (uint32_t i = 0; i < records.slab_count; i++)
        memset(ledger_at(records.slabs[i]), 0, (size_t)SLAB_CELLS * LEDGER_CELL_BYTES);
    records.used = 0;
    records.is_copy = is_copy;
}

void *records_add(enum record_kind kind, uint16_t thread, uint32_t stack) {
    if (!records.is_copy)
        records_reserve(records.used + 1);
    if (records.used == records.slab_count * SLAB_CELLS)
        return NULL;
    struct ledger_record *record = ledger_at(records.slabs[records.used / SLAB_CELLS] + records.used % SLAB_CELLS);
    records.used++;
    *record = (struct ledger_record){kind, 1, thread, stack};
    return record;
}
