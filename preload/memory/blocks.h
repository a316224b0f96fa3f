/* What is known of each live heap block: its site and its size, in the shadow word of its first byte.
 *
 * A word is the site's ref, a flag and a size of one byte. A larger size is in the next two words, which the block
 * itself covers and which are marked so that they never pass for a block.
 *
 * A big block has those three words in the slot of its first page instead, and its address in the fourth. No two start
 * in one page, and a heap of them touches none of the words.
 *
 * A word is cleared before the real free, since another thread may get the address at once. */
#pragma once

#include "preload/memory/shadow.h"
#include "preload/state/state.h"

enum {
    BLOCK_SIZE_PART = 254, /* as a word's low byte */
    BLOCK_SIZE_FOLLOWS = 255,
    BLOCK_IS_MARKED = 1 << 8, /* so that a lock or an excuse can tell its block from a later one at the same place */
    BLOCK_REF_SHIFT = 9,
    BLOCK_PART_BITS = 24,
    BLOCK_BIG_BYTES = 1 << SHADOW_PAGE_BITS,
    BLOCK_ADDRESS_WORD = 3,
};

struct block {
    uintptr_t address;
    size_t size;
    uint32_t site; /* ref; 0 for no block */
};

/* As blocks_word, given the words of the address's leaf. */
INLINE uint32_t *blocks_word_in(uint32_t *words, uintptr_t address) {
    /* The last test is for a slot that a later block of this page has taken meanwhile. */
    uint32_t *slot = shadow_slot_in(words, address);
    if (UNLIKELY(PEEK(slot[BLOCK_ADDRESS_WORD]) == (uint32_t)address) && LOAD(*slot) &&
        PEEK(slot[BLOCK_ADDRESS_WORD]) == (uint32_t)address)
        return slot;
    return shadow_word_in(words, address, process.granule_shift);
}

/* The record of the block that starts here, if there is one; else NULL or a word that is no block's. */
INLINE uint32_t *blocks_word(uintptr_t address) {
    uint32_t *words = shadow_words(address, process.granule_shift, false);
    return LIKELY(words) ? blocks_word_in(words, address) : NULL;
}

bool blocks_add_big(uintptr_t address, size_t size, uint32_t site);

INLINE void blocks_write_long(uint32_t *word, size_t size, uint32_t site) {
    word[1] = (uint32_t)size << 8 | BLOCK_SIZE_PART;
    word[2] = (uint32_t)(size >> BLOCK_PART_BITS) << 8 | BLOCK_SIZE_PART;
    STORE(word[0], site << BLOCK_REF_SHIFT | BLOCK_SIZE_FOLLOWS);
}

/* For one that is not big. */
INLINE void blocks_write(uint32_t *word, struct block block) {
    if (LIKELY(block.size < BLOCK_SIZE_PART))
        *word = block.site << BLOCK_REF_SHIFT | (uint32_t)block.size;
    else
        blocks_write_long(word, block.size, block.site);
}

/* False when there is no memory. */
INLINE bool blocks_add(struct block block) {
    if (UNLIKELY(block.size >= BLOCK_BIG_BYTES))
        return blocks_add_big(block.address, block.size, block.site);
    uint32_t *word = shadow_word(block.address, process.granule_shift, true);
    if (word)
        blocks_write(word, block);
    return word;
}

/* The same with no call. False if the block is big, needs a search, or may lie over a record. */
INLINE bool blocks_try_add(struct block block) {
    uint32_t *words = LIKELY(block.size < BLOCK_BIG_BYTES) ? shadow_words_at_home(block.address) : NULL;
    if (UNLIKELY(!words) || (UNLIKELY(process.foreign_allocator) && *blocks_word_in(words, block.address)))
        return false;
    blocks_write(shadow_word_in(words, block.address, process.granule_shift), block);
    return true;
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

/* As blocks_take, given the words of the address's leaf, or NULL. */
INLINE struct block blocks_take_in(uint32_t *words, uintptr_t address) {
    if (UNLIKELY(!words))
        return (struct block){0};
    uint32_t *word = blocks_word_in(words, address);
    struct block block = blocks_read(word, address);
    if (LIKELY(block.site))
        *word = 0;
    return block;
}

/* Clears the word. Call it before the real free, since another thread may get the address at once. */
INLINE struct block blocks_take(uintptr_t address) {
    return blocks_take_in(shadow_words(address, process.granule_shift, false), address);
}

/* The big block that starts in this address's page and plane of a leaf. */
struct block blocks_read_slot(uint32_t *words, uintptr_t address);

/* Takes a record that a new block would overwrite, which can only be of one whose free was not seen. */
struct block blocks_take_overlaid(uintptr_t address, size_t size);

/* For a block whose address has been read from its word's place: where in that granule it really starts. */
uintptr_t blocks_true_start(struct block block);

/* Sets BLOCK_IS_MARKED in the word of the block that starts here, and returns the word's value. */
uint32_t blocks_mark(uint32_t *word, uintptr_t address);

/* An excused block is no leak. The excuse ends with the block, at no cost to `free`. False when there is no memory. */
bool blocks_excuse(uintptr_t address);
bool blocks_is_excused(uintptr_t address);

/* The recorded block that holds this address. */
struct block blocks_find_around(uintptr_t address);

/* The same among big blocks. It leaves the shadow's words unread, whose pages would then count as libprof's own. */
struct block blocks_find_big_around(uintptr_t address);
