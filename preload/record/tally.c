#include "preload/record/tally.h"

#include "preload/sys/cold.h"

WIPED uint16_t tally_owners[LEDGER_MAX_CHUNKS * LEDGER_CHUNK_CELLS / TALLY_SLAB_CELLS];

_Static_assert(sizeof(struct ledger_tally) <= LEDGER_CELL_BYTES, "a row is one cell");

void tally_reset(struct tallies *tallies, uint16_t thread) {
    map_clear(&tallies->rows);
    tallies->next_cell = tallies->end_cell = tallies->slab_count = 0;
    tallies->thread = thread;
}

/* Slabs grow with a thread's rows, since each new one takes the cold lock. */
static uint32_t add_slab(struct tallies *tallies) {
    uint32_t cells = tallies->slab_count++ < 8 ? TALLY_SLAB_CELLS : 8 * TALLY_SLAB_CELLS;
    uint32_t ref = ledger_add_cells(cells);
    for (uint32_t at = ref; ref && at < ref + cells; at += TALLY_SLAB_CELLS)
        tally_owners[at / TALLY_SLAB_CELLS] = tallies->thread;
    tallies->end_cell = ref ? ref + cells : 0;
    return ref;
}

uint32_t tally_add(struct tallies *tallies, enum record_kind kind, uint32_t stack) {
    uint32_t ref = tallies->next_cell < tallies->end_cell ? tallies->next_cell : add_slab(tallies);
    tallies->next_cell = ref + 1;
    if (ref)
        *(struct ledger_record *)ledger_at(ref) = (struct ledger_record){kind, 1, tallies->thread, stack};
    return ref;
}

uint32_t tally_ref(struct tallies *tallies, enum record_kind kind, uint32_t stack) {
    uint64_t key = (uint64_t)kind << 32 | stack;
    uint32_t ref = (uint32_t)(uintptr_t)map_get(&tallies->rows, key);
    if (!ref && (ref = tally_add(tallies, kind, stack)))
        map_put(&tallies->rows, key, (void *)(uintptr_t)ref);
    return ref;
}

static bool has_key(const struct ledger_tally *row, const struct ledger_tally *key) {
    return row->head.kind == key->head.kind && row->head.stack == key->head.stack && row->kind == key->kind &&
           row->lock_group == key->lock_group && row->waker_thread == key->waker_thread &&
           row->waker_stack == key->waker_stack;
}

struct ledger_tally *tally_row(struct tallies *tallies, const struct ledger_tally *key) {
    uint64_t hash = ((uint64_t)key->head.stack << 32 | key->lock_group << 8 | key->kind) * HASH_MULTIPLIER;
    hash += (uint64_t)key->waker_stack << 32 | key->waker_thread << 8 | key->head.kind;
    hash |= UINT64_C(1) << 63; /* apart from the keys of tally_ref */
    struct ledger_tally *row;
    for (; (row = map_get(&tallies->rows, hash)); hash = hash * HASH_MULTIPLIER | UINT64_C(1) << 63)
        if (has_key(row, key))
            return row;
    uint32_t ref = tally_add(tallies, key->head.kind, key->head.stack);
    if (!ref)
        return NULL;
    row = ledger_at(ref);
    row->kind = key->kind;
    row->lock_group = key->lock_group;
    row->waker_thread = key->waker_thread;
    row->waker_stack = key->waker_stack;
    map_put(&tallies->rows, hash, row);
    return row;
}

struct ledger_histogram *histogram_create(uint32_t *ref) {
    static struct ledger_histogram unread;
    COLD_SCOPE();
    if (!*ref)
        STORE(*ref, LEDGER_ADD(RECORD_HISTOGRAM, struct ledger_histogram));
    return *ref ? ledger_at(*ref) : &unread;
}

void histogram_add_shared(struct ledger_histogram *histogram, uint64_t value, uint64_t weight) {
    ADD(histogram->buckets[ledger_bucket_of(value)], weight);
    ADD(histogram->sum, value * weight);
    RAISE_TO(histogram->max, value);
}
