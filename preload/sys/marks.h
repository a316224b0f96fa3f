/* A counting filter of the blocks whose free the library must see when it records few: sampled ones, its own, and the
 * loader's descriptions of modules. Neighbours share a count, so a free finds it in the cache. Takes no lock. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdint.h>

enum { MARKS = 1 << 16, MARK_SHIFT = 7 };

/* Not wiped: a forked child still has the last two kinds, and a count that is too high only costs time. */
extern HIDDEN uint8_t marks[MARKS];

INLINE uint8_t *marks_of(const void *block) {
    return &marks[((uintptr_t)block >> MARK_SHIFT) % MARKS];
}

void marks_change(const void *block, int change);
