/* For programs whose leaks are known: a pointer must be only where the test puts it. */
#pragma once

#include "cases.h"

/* Overwrites the dead frames below the caller's. It calls nothing: lazy binding would save registers further down. */
__attribute__((unused)) FRAME void wipe_stack(void) {
    volatile char dead[16384];
    for (size_t i = 0; i < sizeof(dead); i++)
        dead[i] = 0;
}

/* A block of zeros: what malloc leaves in one may point to another. */
__attribute__((unused)) FRAME void **blank(size_t size) {
    void **block = (void **)calloc(1, size);
    CHECK(block != NULL);
    return block;
}

/* A pointer in a form that the scan cannot know, and back. */
static inline uintptr_t disguise(const void *pointer) {
    return opaque(~(uintptr_t)pointer);
}

static inline void *reveal(uintptr_t disguised) {
    return (void *)~opaque(disguised);
}
