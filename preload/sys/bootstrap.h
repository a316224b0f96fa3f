/* Serves the allocations that dlsym and libunwind make under the slow-path lock. They are few, and never given back. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BOOTSTRAP_BYTES = 384 << 10 };

extern HIDDEN char bootstrap_heap[BOOTSTRAP_BYTES];

/* Zeroed. */
void *bootstrap_allocate(size_t size);

INLINE size_t bootstrap_size(const void *block) {
    return ((const size_t *)block)[-1];
}

INLINE bool bootstrap_owns(const void *block) {
    return (uintptr_t)block - (uintptr_t)bootstrap_heap < BOOTSTRAP_BYTES;
}
