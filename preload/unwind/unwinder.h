/* Finds the stack of a wrapped call, most often without unwinding at all.
 *
 * The return address and the stack pointer together nearly identify a stack. Under that key a thread keeps, for the
 * stacks that it uses again and again, every word that the walk depended on. If all are unchanged it is that stack.
 * If one differs, that word is the key to the next candidate, which keeps only the checks that have not been passed on
 * the way there. Nothing rests on a hash being unique.
 *
 * The loads do not depend on each other, so a frame costs about one cycle. They lie between the stack pointer and the
 * top of the thread's own stack, so they cannot fault. Gathers by AVX2 or AVX-512 take three to five times as long as
 * the plain loop.
 *
 * Code with frame pointers has two words to check in each frame, side by side. A long stack of such frames is kept a
 * second time as pairs, each of which takes one load. If a pair differs, the plain loop finds the word. */
#pragma once

#include "preload/unwind/walk.h"

enum {
    RECALL_BUCKET_BITS = 11,
    RECALL_CACHE_WORDS = 1 << 16,
    RECALL_MISS_SLOTS = 1024,
    RECALL_GROUP_PAIRS = 4,
    RECALL_BIAS_WORDS = CPU_FRAME_RECORD_REACH_WORDS, /* checks count from this far below the caller's stack pointer */
};

struct recalled {
    uintptr_t key, subkey; /* a return address and a stack pointer, or a word and the check that it failed */
    const char *label;
    void *note;        /* for the caller, to save it a look-up */
    uint32_t note_ref; /* the same */
    uint32_t stack;
    uint16_t next; /* in the bucket */
    uint16_t check_count;
    uint16_t guess;    /* for python/frames.c; 0 at first */
    bool is_irregular; /* it may be a signal handler's, or a fiber's */
    bool has_pairs;    /* a struct recalled_pairs follows the checks */
    uint64_t checks[]; /* a 48-bit value above a 16-bit word offset; one more, which fails, ends the loop */
};

typedef uintptr_t word_pair __attribute__((vector_size(2 * sizeof(uintptr_t)), aligned(sizeof(uintptr_t)), may_alias));

/* All that the walk depended on. The checks that are in no pair follow the groups. */
struct recalled_pairs {
    uint32_t group_count, single_count;
    struct pair_group {
        uint16_t offsets[RECALL_GROUP_PAIRS];
        word_pair values[RECALL_GROUP_PAIRS];
    } groups[];
};

/* Belongs to one thread, which must not enter it twice. For its first walks it borrows a walker and keeps nothing. */
struct unwinder {
    uint64_t *cache; /* NULL until then */
    uint32_t cache_used, borrowed_walks;
    struct walker walker;
    uint64_t once[sizeof(struct recalled) / sizeof(uint64_t)]; /* for a stack that is not kept */
    uint16_t buckets[1 << RECALL_BUCKET_BITS];
    uint16_t misses[RECALL_MISS_SLOTS];
};

/* For one that is all zeros. */
void unwinder_init(struct unwinder *unwinder, uint32_t depth);

/* Drops all that it remembers: for a new thread, or after code was unloaded. */
void unwinder_forget(struct unwinder *unwinder);

struct recalled *unwinder_walk(struct unwinder *unwinder, const struct caller *caller, uintptr_t key, uintptr_t subkey);

/* Compares a stack with libunwind's own, in the checking build. */
void unwinder_check(const struct caller *caller, uint32_t stack);

/* Counts the result of another comparison there. */
void unwinder_count_check(bool agrees);

INLINE uint16_t *unwinder_bucket(struct unwinder *unwinder, uintptr_t key, uintptr_t subkey) {
    return &unwinder->buckets[(key + (subkey << 13)) * HASH_MULTIPLIER >> (64 - RECALL_BUCKET_BITS)];
}

INLINE struct recalled *unwinder_candidate(struct unwinder *unwinder, const char *label, uintptr_t key,
                                           uintptr_t subkey) {
    for (unsigned at = *unwinder_bucket(unwinder, key, subkey); LIKELY(at);) {
        struct recalled *entry = (struct recalled *)&unwinder->cache[at];
        if (LIKELY(entry->key == key && entry->subkey == subkey && entry->label == label))
            return entry;
        at = entry->next;
    }
    return NULL;
}

INLINE bool unwinder_check_fails(const uintptr_t *base, uint64_t check) {
    return UNLIKELY(cpu_address_bits(base[(uint16_t)check]) != check >> 16);
}

/* An inner loop of a fixed length unrolls with no step of the pointer between its checks. */
INLINE const uint64_t *unwinder_first_failure(const uintptr_t *base, const uint64_t *checks) {
    for (;; checks += 8) {
#pragma GCC unroll 8
        for (int i = 0; i < 8; i++)
            if (unwinder_check_fails(base, checks[i]))
                return checks + i;
    }
}

INLINE bool unwinder_pairs_match(const uintptr_t *base, const struct recalled *entry) {
    const struct recalled_pairs *pairs = (const void *)(entry->checks + entry->check_count + 1);
    const struct pair_group *group = pairs->groups;
    for (const struct pair_group *end = group + pairs->group_count; group < end; group++) {
        word_pair change = {0};
#pragma GCC unroll 4
        for (int i = 0; i < RECALL_GROUP_PAIRS; i++)
            change |= *(const word_pair *)(base + group->offsets[i]) ^ group->values[i];
        if (UNLIKELY(change[0] | change[1]))
            return false;
    }
    const uint64_t *singles = (const uint64_t *)group;
    for (uint32_t i = 0; i < pairs->single_count; i++)
        if (unwinder_check_fails(base, singles[i]))
            return false;
    return true;
}

/* NULL if the stack is not kept; `*key` and `*subkey` then say where it belongs. */
INLINE struct recalled *unwinder_recall(struct unwinder *unwinder, const char *label, uintptr_t *key,
                                        uintptr_t *subkey) {
    const uintptr_t *base = (const uintptr_t *)*subkey - RECALL_BIAS_WORDS;
    for (struct recalled *entry; (entry = unwinder_candidate(unwinder, label, *key, *subkey));) {
        if (UNLIKELY(entry->has_pairs) && unwinder_pairs_match(base, entry))
            return entry;
        const uint64_t *check = unwinder_first_failure(base, entry->checks);
        BARRIER(); /* or the loop would keep each word in a register */
        if (LIKELY(check == entry->checks + entry->check_count))
            return entry;
        *key = base[(uint16_t)*check];
        *subkey = (uintptr_t)check;
    }
    return NULL;
}

/* The caller's stack with its label at the inner end. The result is good until the next call. */
INLINE struct recalled *unwinder_find(struct unwinder *unwinder, const struct caller *caller) {
    uintptr_t key = caller->return_address;
    uintptr_t subkey = caller->sp;
    struct recalled *entry = unwinder_recall(unwinder, caller->label, &key, &subkey);
    if (UNLIKELY(!entry))
        entry = unwinder_walk(unwinder, CALLER_COPY(caller), key, subkey);
#ifdef CHECK_STACKS
    unwinder_check(caller, entry->stack);
#endif
    return entry;
}
