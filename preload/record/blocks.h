/* What is known of each live heap block: its site and its size, in the shadow word of its first byte.
 *
 * A word is the site's ref, a flag and a size of one byte. A larger size is in the next two words, which the block
 * itself covers and which are marked so that they never pass for a block. */
#pragma once

#include "preload/record/shadow.h"
#include "preload/record/state.h"

enum {
    BLOCK_SIZE_PART = 254, /* as a word's low byte */
    BLOCK_SIZE_FOLLOWS = 255,
    BLOCK_HAS_LOCK = 1 << 8, /* so that a lock can tell its block from a later one at the same place */
    BLOCK_REF_SHIFT = 9,
    BLOCK_PART_BITS = 24,
    BLOCK_BIG_BYTES = 4096,
};

struct block {
    uintptr_t address;
    size_t size;
    uint32_t site; /* ref; 0 for no block */
};

INLINE uint32_t *blocks_word(uintptr_t address, bool create) {
    return shadow_word(address, process.granule_shift, create);
}

void blocks_index_big(uintptr_t address, size_t size);

INLINE void blocks_write(uint32_t *word, struct block block) {
    if (LIKELY(block.size < BLOCK_SIZE_PART)) {
        *word = block.site << BLOCK_REF_SHIFT | (uint32_t)block.size;
        return;
    }
    word[0] = block.site << BLOCK_REF_SHIFT | BLOCK_SIZE_FOLLOWS;
    word[1] = (uint32_t)block.size << 8 | BLOCK_SIZE_PART;
    word[2] = (uint32_t)(block.size >> BLOCK_PART_BITS) << 8 | BLOCK_SIZE_PART;
    if (UNLIKELY(block.size >= BLOCK_BIG_BYTES))
        blocks_index_big(block.address, block.size);
}

INLINE struct block blocks_read(const uint32_t *word, uintptr_t address) {
    uint32_t value = PEEK(*word);
    struct block block = {address, (uint8_t)value, value >> BLOCK_REF_SHIFT};
    if (UNLIKELY(block.size >= BLOCK_SIZE_PART)) {
        if (block.size == BLOCK_SIZE_PART)
            return (struct block){0};
        block.size = word[1] >> 8 | (size_t)(word[2] >> 8) << BLOCK_PART_BITS;
    }
    return block;
}

/* Clears the word. Call it before the real free, since another thread may get the address at once. */
INLINE struct block blocks_take(uintptr_t address) {
    uint32_t *word = blocks_word(address, false);
    if (UNLIKELY(!word))
        return (struct block){0};
    struct block block = blocks_read(word, address);
    if (LIKELY(block.site))
        *word = 0;
    return block;
}

/* The recorded block that holds this address. */
struct block blocks_find_around(uintptr_t address);
