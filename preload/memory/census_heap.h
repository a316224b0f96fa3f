/* The allocator's part of a census. Private to census.c. */
#pragma once

#include "preload/sys/arena.h"
#include "preload/sys/ledger.h"
#include "preload/sys/map.h"

struct census_count {
    struct ledger_census *census;
    struct map *shares; /* bytes, by kind plus one and stack */
    uintptr_t page_bytes;
    bool is_thorough, has_unrecorded;
    uint64_t share_key, share_bytes; /* the latest, not yet in the map */
};

enum census_place { PLACE_BREAK, PLACE_ARENA, PLACE_OTHER };

void census_add_share(struct census_count *count, enum share_kind kind, uint32_t stack, uint64_t bytes);
void census_flush_share(struct census_count *count);

/* For private pages that have no other owner. Those that are not the allocator's either are left out. */
void census_count_heap(struct census_count *count, struct range range, enum census_place place);
