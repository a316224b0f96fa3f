/* A 64-bit hash for keys and checksums. It finds accidents, and is no defence against forgery. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdint.h>
#include <string.h>

/* Each step can be undone, so a change in one word always changes the result. */
INLINE uint64_t hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * HASH_MULTIPLIER;
    return hash ^ hash >> 29;
}

/* The size is a multiple of 8. */
INLINE uint64_t hash_words(uint64_t hash, const void *bytes, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word;
        memcpy(&word, (const char *)bytes + at, sizeof(word));
        hash = hash_word(hash, word);
    }
    return hash;
}
