/* A counting filter of the blocks whose free the library must see when it records few: sampled ones, its own, and the
 * loader's descriptions of modules. Neighbours share a count, so a free finds it in the cache. Takes no lock. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdint.h>

enum { FILTER_COUNTS = 1 << 16, FILTER_SHIFT = 7 };

/* Not wiped: a forked child still has the last two kinds, and a count that is too high only costs time. */
extern HIDDEN uint8_t filter[FILTER_COUNTS];

INLINE uint8_t *filter_count_of(const void *block) {
    return &filter[((uintptr_t)block >> FILTER_SHIFT) % FILTER_COUNTS];
}

void filter_change(const void *block, int change);
