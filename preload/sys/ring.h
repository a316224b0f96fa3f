/* A queue of 63-bit words. Any thread adds to it with no lock; only the holder of the slow-path lock takes from it.
 *
 * A word is put in place by one compare-and-swap, so a thread that is stopped or jumps away leaves no hole. An empty
 * slot holds the number of its lap, so a thread that was delayed cannot fill it out of turn. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdbool.h>
#include <stdint.h>

enum { RING_SLOTS = 4096 };

#define RING_FILLED (UINT64_C(1) << 63)

/* All zeros is an empty one. */
struct ring {
    _Alignas(64) uint64_t added;
    uint64_t taken;
    uint64_t slots[RING_SLOTS];
};

/* False if it is full. */
INLINE bool ring_add(struct ring *ring, uint64_t word) {
    for (;;) {
        uint64_t place = LOAD(ring->added);
        if (place >= LOAD(ring->taken) + RING_SLOTS)
            return false;
        uint64_t empty = place / RING_SLOTS;
        bool is_added = SWAP_IF(ring->slots[place % RING_SLOTS], empty, word | RING_FILLED);
        SWAP_IF(ring->added, place, place + 1); /* for whichever thread filled it */
        if (is_added)
            return true;
    }
}

INLINE unsigned ring_count(const struct ring *ring) {
    return (unsigned)(LOAD(ring->added) - ring->taken);
}

/* The oldest of those that ring_count has counted. */
INLINE uint64_t ring_take(struct ring *ring) {
    uint64_t *slot = &ring->slots[ring->taken % RING_SLOTS];
    uint64_t word = LOAD(*slot);
    STORE(*slot, ring->taken / RING_SLOTS + 1);
    STORE(ring->taken, ring->taken + 1);
    return word & ~RING_FILLED;
}
