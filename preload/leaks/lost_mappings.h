/* The program's mappings that no root and no reachable block points into. For use under the slow-path lock. */
#pragma once

#include "preload/leaks/space.h"

/* Neighbours that one pointer keeps: the parts of one mapping, or a reservation and what was committed in it. */
struct mapping_group {
    struct range range;
    bool is_reached;
};

struct lost_mappings {
    struct mapping_group *groups; /* in order */
    uint32_t count;
    struct range span;    /* holds them all */
    struct range settled; /* no pointer into this would change anything */
};

/* False when there is no memory. */
bool lost_mappings_init(struct lost_mappings *mappings);

void lost_mappings_reach_slowly(struct lost_mappings *mappings, uintptr_t pointer, uintptr_t address);

/* `address` is where the pointer lies, or 0. */
INLINE void lost_mappings_reach(struct lost_mappings *mappings, uintptr_t pointer, uintptr_t address) {
    if (range_contains(&mappings->span, pointer) && !range_contains(&mappings->settled, pointer))
        lost_mappings_reach_slowly(mappings, pointer, address);
}

/* Writes the table `lost_mappings`. False when there is no room. */
bool lost_mappings_record(const struct lost_mappings *mappings, const struct space *space);
