/* A 32-bit word for each granule of the address space, found with no lock. A hook or a signal handler may use it.
 *
 * The low four bits of an address choose a plane, so blocks that are 8 bytes apart get different words. No block has an
 * odd address, which leaves the odd planes for other uses.
 *
 * Below a leaf's words lies a slot for each of its pages. Only what is written takes memory, so the words cost an
 * eighth or a quarter of the addresses that they are used for, and the slots 1/256. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SHADOW_LEAF_BITS = 24, SHADOW_LEAVES = 1 << 16, SHADOW_FINEST_SHIFT = 4 };
enum { SHADOW_PAGE_BITS = 12, SHADOW_SLOT_WORDS = 4 };
enum { SHADOW_SLOTS_WORDS = SHADOW_SLOT_WORDS << (SHADOW_LEAF_BITS - SHADOW_PAGE_BITS) };
enum { PLANE_LOCKS = 1, PLANE_BIG_BLOCKS = 3, PLANE_EXCUSED = 7 };

#define SHADOW_OFFSET_MASK ((UINT64_C(1) << SHADOW_LEAF_BITS) - 16)

struct shadow_leaf {
    _Alignas(16) uintptr_t key; /* stored last. No entry spans two pages, which the leak scan reads one by one. */
    uint32_t *words;
};

extern HIDDEN struct shadow_leaf shadow_leaves[SHADOW_LEAVES];

INLINE uintptr_t shadow_key(uintptr_t address) {
    return address | SHADOW_OFFSET_MASK;
}

INLINE size_t shadow_home(uintptr_t address) {
    return (uint16_t)((address >> SHADOW_LEAF_BITS) + (address << 12));
}

uint32_t *shadow_search(uintptr_t address, unsigned shift, bool create);

/* The words of this address's leaf if that is the first that a search would try, as it nearly always is; else NULL. */
INLINE uint32_t *shadow_words_at_home(uintptr_t address) {
    const struct shadow_leaf *leaf = &shadow_leaves[shadow_home(address)];
    if (UNLIKELY(LOAD(leaf->key) != shadow_key(address)))
        return NULL;
    if (!leaf->words)
        __builtin_unreachable();
    return leaf->words;
}

/* The words of this address's leaf. NULL if it was never made and `create` is false, or if there is no memory.
 * A plane keeps to one shift. */
INLINE uint32_t *shadow_words(uintptr_t address, unsigned shift, bool create) {
    uint32_t *words = shadow_words_at_home(address);
    return LIKELY(words) ? words : shadow_search(address, shift, create);
}

INLINE uint32_t *shadow_word_in(uint32_t *words, uintptr_t address, unsigned shift) {
    return &words[(address & SHADOW_OFFSET_MASK) >> shift];
}

INLINE uint32_t *shadow_slot_in(uint32_t *words, uintptr_t address) {
    return words - SHADOW_SLOTS_WORDS + ((address & SHADOW_OFFSET_MASK) >> SHADOW_PAGE_BITS) * SHADOW_SLOT_WORDS;
}

INLINE uint32_t *shadow_word(uintptr_t address, unsigned shift, bool create) {
    uint32_t *words = shadow_words(address, shift, create);
    return words ? shadow_word_in(words, address, shift) : NULL;
}
