/* Goes through the address space for a census, in steps. Private to the census's files. */
#pragma once

#include "preload/memory/census_count.h"
#include "preload/sys/areas.h"

struct census_walk {
    struct census_count count;
    uint64_t most_bytes; /* of a range that is counted page by page; a larger one is mostly a reservation */
    uintptr_t reached;
    struct area previous;     /* the last that is done */
    uint32_t uncounted_stack; /* of such a range, plus one */
};

enum walk_result { WALK_DONE, WALK_PAUSED, WALK_FAILED };

/* Goes on for about that much CPU time, or with 0 to the end. It pauses early if the count has a surplus. */
enum walk_result census_walk_step(struct census_walk *walk, uint64_t limit_ns);
