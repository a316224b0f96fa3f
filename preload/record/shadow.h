/* A 32-bit word for each granule of the address space, found with no lock. A hook or a signal handler may use it.
 *
 * The low four bits of an address choose a plane, so blocks that are 8 bytes apart get different words. No block has an
 * odd address, which leaves the odd planes for other uses. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SHADOW_LEAF_BITS = 24, SHADOW_LEAVES = 1 << 16, SHADOW_FINEST_SHIFT = 4 };
enum { PLANE_LOCKS = 1, PLANE_BIG_BLOCKS = 3 };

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

/* NULL if the word was never made and `create` is false, or if there is no memory. A plane keeps to one shift. */
INLINE uint32_t *shadow_word(uintptr_t address, unsigned shift, bool create) {
    const struct shadow_leaf *leaf = &shadow_leaves[shadow_home(address)];
    if (UNLIKELY(LOAD(leaf->key) != shadow_key(address)))
        return shadow_search(address, shift, create);
    uint32_t *word = &leaf->words[(address & SHADOW_OFFSET_MASK) >> shift];
    if (!word)
        __builtin_unreachable();
    return word;
}
