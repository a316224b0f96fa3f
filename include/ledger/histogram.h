/* The ledger's histograms. */
#pragma once

#include "include/ledger/record.h"

enum {
    LEDGER_BUCKETS = 368, /* values up to 2^48 */
    LEDGER_FEW_BUCKETS = 20,
    LEDGER_FEW_COUNT_BITS = 7,
};

/* A record of one cell has `few` in place of `buckets`. Each is a bucket's index above its count. */
struct ledger_histogram {
    struct ledger_record head;
    uint64_t sum, max;
    union {
        uint64_t buckets[LEDGER_BUCKETS];
        uint16_t few[LEDGER_FEW_BUCKETS];
    };
};

static inline bool ledger_histogram_is_small(const struct ledger_histogram *histogram) {
    return histogram->head.cells == 1;
}

/* Adds the counts of a small histogram to those of a full one. */
static inline void ledger_histogram_expand(const struct ledger_histogram *small, uint64_t buckets[LEDGER_BUCKETS]) {
    for (unsigned i = 0; i < LEDGER_FEW_BUCKETS; i++) {
        unsigned entry = small->few[i];
        buckets[(entry >> LEDGER_FEW_COUNT_BITS) % LEDGER_BUCKETS] += entry % (1 << LEDGER_FEW_COUNT_BITS);
    }
}

/* Values below 16 have a bucket each; above, a power of two has eight. */
static inline unsigned ledger_bucket_of(uint64_t value) {
    unsigned shift = 60 - (unsigned)__builtin_clzll(value | 8);
    unsigned bucket = shift * 8 + (unsigned)(value >> shift);
    return bucket < LEDGER_BUCKETS ? bucket : LEDGER_BUCKETS - 1;
}

static inline uint64_t ledger_bucket_low(unsigned bucket) {
    return bucket < 8 ? bucket : (uint64_t)(8 + bucket % 8) << (bucket / 8 - 1);
}
