/* Serves the allocations that dlsym and libunwind make under the cold lock. They are few, and never given back. */
#pragma once

#include "preload/sys/compiler.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { BOOTSTRAP_BYTES = 512 << 10 };

extern HIDDEN char bootstrap_pool[BOOTSTRAP_BYTES];

/* Zeroed. With `old`, a block from here, it acts as realloc. */
void *bootstrap_allocate(size_t size, const void *old);

INLINE bool bootstrap_owns(const void *block) {
    return (uintptr_t)block - (uintptr_t)bootstrap_pool < BOOTSTRAP_BYTES;
}
