/* The wrappers of malloc's and mmap's families under names that the program cannot replace. */
#pragma once

#include "preload/calls/allocate.h"

#define HEAP_FAMILY(ROW)                                                                                               \
    ROW(malloc)                                                                                                        \
    ROW(calloc) ROW(realloc) ROW(free) ROW(valloc) ROW(pvalloc) ROW(aligned_alloc) ROW(memalign) ROW(posix_memalign)

#define MMAP_FAMILY(ROW) ROW(mmap) ROW(munmap) ROW(mremap) ROW(mprotect)

/* For the file that defines the wrapper. */
#define OWN_NAME(name) __asm__(".globl own_" #name "\n.hidden own_" #name "\n.set own_" #name ", " #name);

#define OWN_SHARE(name)                                                                                                \
    REAL_SHARE(name);                                                                                                  \
    HIDDEN allocator_function own_##name;
HEAP_FAMILY(OWN_SHARE)
MMAP_FAMILY(OWN_SHARE)
