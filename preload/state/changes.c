#include "preload/state/changes.h"

#include "preload/state/levels.h"
#include "preload/sys/arena.h"
#include "preload/sys/ring.h"
#include "preload/sys/slow_path.h"

enum { WORD_BITS = 64 };

static WIPED struct ring list;
static WIPED_LARGE uint64_t *watched[LEDGER_MAX_CHUNKS]; /* by chunk, a bit for each cell */

/* No round is 0, which a new site has. */
static void begin_round(void) {
    uint64_t stamp = LOAD(ledger.header->peak.stamp);
    while (!SWAP_IF(ledger.header->peak.stamp, stamp,
                    ledger_stamp(ledger_stamp_peak_bytes(stamp), ledger_stamp_round(stamp + 1) ?: 1)))
        continue;
}

void changes_init(void) {
    begin_round();
}

void changes_add(const struct ledger_site *site) {
    while (!ring_add(&list, ledger_ref_of(site))) {
        SLOW_PATH_SCOPE();
        changes_take_in();
    }
}

/* A site that joins once they have been counted may have the new round already, so it must stay in the list. */
void changes_take_in(void) {
    unsigned count = ring_count(&list);
    if (count)
        begin_round();
    for (; count > 0; count--) {
        uint32_t ref = (uint32_t)ring_take(&list);
        levels_update(ref);
        if (((const struct ledger_record *)ledger_at(ref))->kind == RECORD_SITE)
            changes_watch(ref);
    }
}

bool changes_make_room(uint32_t ref) {
    uint64_t **bits = &watched[ref / LEDGER_CHUNK_CELLS];
    if (LOAD(*bits))
        return true;
    SLOW_PATH_SCOPE();
    STORE(*bits, *bits ?: arena_allocate(LEDGER_CHUNK_CELLS / WORD_BITS * sizeof(**bits)));
    return *bits;
}

/* NULL in a chunk that has no rows. */
static uint64_t *word_of(uint32_t ref) {
    uint64_t *bits = LOAD(watched[ref / LEDGER_CHUNK_CELLS]);
    return bits ? &bits[ref % LEDGER_CHUNK_CELLS / WORD_BITS] : NULL;
}

void changes_watch(uint32_t ref) {
    uint64_t *word = word_of(ref);
    if (word && !(PEEK(*word) >> ref % WORD_BITS & 1))
        __atomic_fetch_or(word, UINT64_C(1) << ref % WORD_BITS, __ATOMIC_RELEASE);
}

void changes_unwatch(uint32_t ref) {
    uint64_t *word = word_of(ref);
    if (word)
        __atomic_fetch_and(word, ~(UINT64_C(1) << ref % WORD_BITS), __ATOMIC_RELAXED);
}

uint32_t changes_next_watched(uint32_t ref) {
    for (uint32_t cells = ledger.header->cells; ref < cells; ref += WORD_BITS - ref % WORD_BITS) {
        const uint64_t *word = word_of(ref);
        uint64_t bits = word ? LOAD(*word) >> ref % WORD_BITS : 0;
        if (bits)
            return ref + (uint32_t)__builtin_ctzll(bits);
    }
    return 0;
}
