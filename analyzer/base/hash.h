/* For tables keyed by a pair of interned pointers. */
#pragma once

#include <stdint.h>

static inline unsigned hash_pair(const void *first, const void *second) {
    const uint64_t golden = UINT64_C(0x9e3779b97f4a7c15);
    return (unsigned)((((uintptr_t)first * golden) ^ (uintptr_t)second) * golden >> 32);
}
