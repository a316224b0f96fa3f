#include "preload/memory/shadow.h"

#include "preload/sys/arena.h"
#include "preload/sys/slow_path.h"

/* A block's size may run two words past its own; see blocks.h. */
enum { SPILL_WORDS = 2 };

WIPED_LARGE struct shadow_leaf shadow_leaves[SHADOW_LEAVES];

static struct shadow_leaf *probe(uintptr_t address) {
    for (size_t at = shadow_home(address);; at++) {
        struct shadow_leaf *leaf = &shadow_leaves[at % SHADOW_LEAVES];
        uintptr_t key = LOAD(leaf->key);
        if (!key || key == shadow_key(address))
            return leaf;
    }
}

static const struct shadow_leaf *add_leaf(uintptr_t address, unsigned shift) {
    static WIPED unsigned count;
    SLOW_PATH_SCOPE();
    struct shadow_leaf *leaf = probe(address);
    if (leaf->key || count == SHADOW_LEAVES - 1)
        return leaf;
    size_t word_count = SHADOW_SLOTS_WORDS + ((size_t)1 << (SHADOW_LEAF_BITS - shift)) + SPILL_WORDS;
    uint32_t *slots = arena_allocate(word_count * sizeof(uint32_t));
    if (slots) {
        leaf->words = slots + SHADOW_SLOTS_WORDS;
        count++;
        STORE(leaf->key, shadow_key(address));
    }
    return leaf;
}

uint32_t *shadow_search(uintptr_t address, unsigned shift, bool create) {
    const struct shadow_leaf *leaf = probe(address);
    if (create && LOAD(leaf->key) != shadow_key(address))
        leaf = add_leaf(address, shift);
    return LOAD(leaf->key) == shadow_key(address) ? leaf->words : NULL;
}
