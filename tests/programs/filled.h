/* Blocks whose pages are all in RAM. */
#pragma once

#include "cases.h"

enum { MIB = 1 << 20 };

static inline void *filled(size_t size) {
    return memset(keep(malloc(size)), 1, size);
}

FRAME void *read_message(size_t size) {
    return keep(filled(size));
}
