#include "preload/state/marks.h"

#include "preload/state/tally.h"
#include "preload/sys/arena.h"

static WIPED_LARGE struct mark **chunks[LEDGER_MAX_CHUNKS]; /* by chunk, slab and cell */

struct mark *marks_at(uint32_t ref) {
    struct mark ***slabs = &chunks[ref / LEDGER_CHUNK_CELLS];
    *slabs = *slabs ?: arena_allocate(LEDGER_CHUNK_CELLS / TALLY_SLAB_CELLS * sizeof(void *));
    if (!*slabs)
        return NULL;
    struct mark **marks = *slabs + ref % LEDGER_CHUNK_CELLS / TALLY_SLAB_CELLS;
    *marks = *marks ?: arena_allocate(TALLY_SLAB_CELLS * sizeof(**marks));
    return *marks ? *marks + ref % TALLY_SLAB_CELLS : NULL;
}
