/* What the files that a JIT maps say about its code. */
#pragma once

#include "include/jitdump.h"
#include "preload/sys/arena.h"

#include <sys/mman.h>

struct jit_mapping {
    struct range range;
    uint64_t offset;
    int fd;
    uintptr_t caller;
};

/* perf wants a dump mapped executable. The agents in preload/jit/ map only its header. */
INLINE bool jit_maps_may_matter(size_t length, int protection) {
    return (protection & PROT_EXEC) || length == sizeof(struct jitdump_header);
}

/* For a wrapper that has passed the gate. Writes down the path of a jitdump, which a JIT maps to announce it, and
 * remembers second copies of code. */
void jit_maps_note(struct jit_mapping *mapping);

/* V8 maps its built-in functions again, near the code that it generates. For a readable address in such a copy, this
 * is the same place in the module; else 0. Needs the slow-path lock. */
uintptr_t jit_maps_original(uintptr_t address);
