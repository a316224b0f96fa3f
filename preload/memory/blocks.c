/* A small block is found by looking back through the shadow. A big one is also noted on a level of its own power of
 * two, where it has a cell to itself. Those notes are never cleared: each is checked against the block's word. */
#include "preload/memory/blocks.h"

enum { TOP_LEVEL = 34 }; /* an offset in a cell, in units of 8 bytes, fits a word */

static WIPED uint64_t levels_in_use;

static uint32_t *cell_word(unsigned level, uintptr_t cell, bool create) {
    uintptr_t apart = (uintptr_t)level << 48 | (uintptr_t)level << SHADOW_LEAF_BITS;
    return shadow_word(((cell << SHADOW_FINEST_SHIFT) + apart) | PLANE_BIG_BLOCKS, SHADOW_FINEST_SHIFT, create);
}

static void index_big(uintptr_t address, size_t size) {
    unsigned level = 63 - (unsigned)__builtin_clzll(size);
    uint32_t *word = level <= TOP_LEVEL ? cell_word(level, address >> level, true) : NULL;
    if (!word)
        return;
    *word = (uint32_t)((address & ((UINT64_C(1) << level) - 1)) / 8 + 1);
    if (!(PEEK(levels_in_use) >> level & 1))
        __atomic_fetch_or(&levels_in_use, UINT64_C(1) << level, __ATOMIC_RELEASE);
}

bool blocks_add_big(uintptr_t address, size_t size, uint32_t site) {
    uint32_t *words = shadow_words(address, process.granule_shift, true);
    if (!words)
        return false;
    uint32_t *slot = shadow_slot_in(words, address);
    slot[BLOCK_ADDRESS_WORD] = (uint32_t)address;
    blocks_write_long(slot, size, site);
    index_big(address, size);
    return true;
}

struct block blocks_read_slot(uint32_t *words, uintptr_t address) {
    const uint32_t *slot = shadow_slot_in(words, address);
    return LOAD(*slot) ? blocks_read(slot, address >> 32 << 32 | PEEK(slot[BLOCK_ADDRESS_WORD])) : (struct block){0};
}

static struct block big_in_page(uintptr_t address) {
    uint32_t *words = shadow_words(address, process.granule_shift, false);
    return words ? blocks_read_slot(words, address) : (struct block){0};
}

struct block blocks_take_overlaid(uintptr_t address, size_t size) {
    struct block old = blocks_take(address);
    if (old.site || size < BLOCK_BIG_BYTES)
        return old;
    old = big_in_page(address);
    return old.site ? blocks_take(old.address) : old;
}

static struct block block_at(uintptr_t start) {
    const uint32_t *word = blocks_word(start);
    return word ? blocks_read(word, start) : (struct block){0};
}

static struct block find_big(uintptr_t address) {
    for (uint64_t levels = LOAD(levels_in_use); levels; levels &= levels - 1) {
        unsigned level = (unsigned)__builtin_ctzll(levels);
        for (uintptr_t back = 0; back <= 2 && back <= address >> level; back++) {
            uintptr_t cell = (address >> level) - back;
            const uint32_t *word = cell_word(level, cell, false);
            uintptr_t offset = word ? PEEK(*word) : 0;
            struct block block = offset ? block_at((cell << level) + (offset - 1) * 8) : (struct block){0};
            if (block.site && address - block.address < block.size)
                return block;
        }
    }
    return (struct block){0};
}

/* A word does not say where in its granule the block starts, so this errs by less than a granule. */
static struct block find_small(uintptr_t address) {
    uintptr_t granule = (uintptr_t)1 << process.granule_shift;
    uintptr_t start = address & ~(granule - 1);
    for (; address - start < BLOCK_BIG_BYTES + granule; start -= granule) {
        const uint32_t *word = shadow_word(start, process.granule_shift, false);
        if (!word) {
            start &= ~SHADOW_OFFSET_MASK; /* the block may start in the leaf before */
            continue;
        }
        struct block block = blocks_read(word, start);
        if (block.site)
            return address - start < block.size + granule - 16 ? block : (struct block){0};
    }
    return (struct block){0};
}

struct block blocks_find_big_around(uintptr_t address) {
    struct block block = big_in_page(address & ~(uintptr_t)15);
    return block.site && address >= block.address ? block : find_big(address);
}

struct block blocks_find_around(uintptr_t address) {
    struct block block = big_in_page(address & ~(uintptr_t)15);
    if (!block.site || address < block.address)
        block = find_small(address);
    return block.site ? block : find_big(address);
}

/* glibc has the size of a chunk in the word before it. */
static bool has_header(uintptr_t start, size_t size) {
    enum { FLAGS = 7, MOST_SLACK_BYTES = 48 };
    size_t chunk_bytes = ((const size_t *)start)[-1] & ~(size_t)FLAGS;
    return chunk_bytes % 16 == 0 && chunk_bytes - size - sizeof(size_t) < MOST_SLACK_BYTES;
}

uintptr_t blocks_true_start(struct block block) {
    uintptr_t later = block.address + 16;
    bool may_be_later = process.granule_shift > SHADOW_FINEST_SHIFT && block.size < BLOCK_BIG_BYTES;
    return may_be_later && has_header(later, block.size) ? later : block.address;
}

static uint32_t *excuse_word(uintptr_t address, bool create) {
    return shadow_word(address | PLANE_EXCUSED, SHADOW_FINEST_SHIFT, create);
}

uint32_t blocks_mark(uint32_t *word, uintptr_t address) {
    uint32_t *earlier_excuse = PEEK(*word) & BLOCK_IS_MARKED ? NULL : excuse_word(address, false);
    if (earlier_excuse && PEEK(*earlier_excuse))
        STORE(*earlier_excuse, false);
    return __atomic_or_fetch(word, BLOCK_IS_MARKED, __ATOMIC_RELAXED);
}

bool blocks_excuse(uintptr_t address) {
    if (!block_at(address).site)
        return true;
    uint32_t *excuse = excuse_word(address, true);
    blocks_mark(blocks_word(address), address);
    if (excuse)
        STORE(*excuse, true);
    return excuse;
}

bool blocks_is_excused(uintptr_t address) {
    const uint32_t *word = blocks_word(address);
    const uint32_t *excuse = word && PEEK(*word) & BLOCK_IS_MARKED ? excuse_word(address, false) : NULL;
    return excuse && PEEK(*excuse);
}
