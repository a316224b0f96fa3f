#include "preload/state/tally.h"

#include "common/schema.h"
#include "preload/state/changes.h"

#include <string.h>

WIPED_LARGE uint16_t tally_owners[LEDGER_MAX_CHUNKS * LEDGER_CHUNK_CELLS / TALLY_SLAB_CELLS];

void tally_reset(struct tallies *tallies, uint16_t thread) {
    map_clear(&tallies->rows);
    tallies->next_cell = tallies->end_cell = tallies->slab_count = 0;
    tallies->thread = thread;
}

/* Slabs grow with a thread's rows, since each new one takes the slow-path lock. */
static uint32_t add_slab(struct tallies *tallies) {
    uint32_t cells = tallies->slab_count++ < 8 ? TALLY_SLAB_CELLS : 8 * TALLY_SLAB_CELLS;
    uint32_t ref = ledger_add_cells(cells);
    for (uint32_t at = ref; ref && at < ref + cells; at += TALLY_SLAB_CELLS)
        tally_owners[at / TALLY_SLAB_CELLS] = tallies->thread;
    tallies->end_cell = ref ? ref + cells : 0;
    return ref;
}

static uint32_t add(struct tallies *tallies, enum record_kind kind, uint32_t stack, uint8_t cells) {
    uint32_t ref = tallies->next_cell + cells <= tallies->end_cell ? tallies->next_cell : add_slab(tallies);
    tallies->next_cell = ref + cells;
    if (!ref || !changes_make_room(ref))
        return 0;
    *(struct ledger_record *)ledger_at(ref) = (struct ledger_record){kind, cells, tallies->thread, stack};
    if (kind != RECORD_SITE && ledger_flow_of(ledger_at(ref)) != FLOWS)
        changes_watch(ref);
    return ref;
}

uint32_t tally_add(struct tallies *tallies, enum record_kind kind, uint32_t stack) {
    bool is_row = (unsigned)(kind - RECORD_FIRST_TABLE) < STORED_TABLES;
    size_t bytes = is_row ? table_schemas[kind - RECORD_FIRST_TABLE].row_bytes : LEDGER_CELL_BYTES;
    return add(tallies, kind, stack, (uint8_t)(ROUND_UP(bytes, LEDGER_CELL_BYTES) / LEDGER_CELL_BYTES));
}

static uint64_t stack_key(enum record_kind kind, uint32_t stack) {
    return (uint64_t)kind << 32 | stack;
}

uint32_t tally_find_ref(const struct tallies *tallies, enum record_kind kind, uint32_t stack) {
    return (uint32_t)(uintptr_t)map_get(&tallies->rows, stack_key(kind, stack));
}

uint32_t tally_ref(struct tallies *tallies, enum record_kind kind, uint32_t stack) {
    uint32_t ref = tally_find_ref(tallies, kind, stack);
    if (!ref && (ref = tally_add(tallies, kind, stack)))
        map_put(&tallies->rows, stack_key(kind, stack), (void *)(uintptr_t)ref);
    return ref;
}

static bool has_key(const struct ledger_record *row, const struct ledger_record *key, unsigned key_count) {
    bool same = row->kind == key->kind && row->stack == key->stack;
    for (unsigned i = 0; same && i < key_count; i++)
        same = schema_keys(row)[i] == schema_keys(key)[i];
    return same;
}

void *tally_row(struct tallies *tallies, const struct ledger_record *key, bool may_add) {
    const uint64_t apart = UINT64_C(1) << 63; /* from the keys of tally_ref */
    unsigned key_count = schema_of_row(key)->key_count;
    uint64_t hash = stack_key(key->kind, key->stack);
    for (unsigned i = 0; i < key_count; i++)
        hash = hash * HASH_MULTIPLIER + schema_keys(key)[i];
    struct ledger_record *row;
    for (; (row = map_get(&tallies->rows, hash | apart)); hash = hash * HASH_MULTIPLIER + 1)
        if (has_key(row, key, key_count))
            return row;
    uint32_t ref = may_add ? tally_add(tallies, key->kind, key->stack) : 0;
    if (!ref)
        return NULL;
    row = ledger_at(ref);
    memcpy(row + 1, key + 1, key_count * sizeof(uint32_t));
    __atomic_thread_fence(__ATOMIC_RELEASE);
    map_put(&tallies->rows, hash | apart, row);
    return row;
}

void *tally_limited_row(struct tallies *tallies, const struct ledger_record *key, uint32_t *count, uint32_t limit) {
    void *row = tally_row(tallies, key, false);
    return !row && PEEK(*count) < limit && ADD(*count, 1) ? tally_row(tallies, key, true) : row;
}
