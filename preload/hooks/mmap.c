/* mmap's family. libc's own calls (thread stacks, malloc's heaps) do not come this way. */
#include "preload/calls/mapping.h"
#include "preload/hooks/wrapper.h"

#include <unistd.h>

REAL_DECLARE(sbrk);

#define MAPS(name, label)                                                                                              \
    ANY_WRAPPER(name) {                                                                                                \
        return mapping_serve(&(struct mapping_call){CALLER(#label), &real_##name, SYS_##label}, ANY_ARGUMENTS);        \
    }

MAPS(mmap, mmap)
MAPS(mmap64, mmap)
MAPS(munmap, munmap)
MAPS(mremap, mremap)
MAPS(mprotect, mprotect)
MAPS(pkey_mprotect, mprotect)

EXPORT void *sbrk(intptr_t change) {
    void *old = REAL(sbrk)(change);
    if ((intptr_t)old != -1)
        mapping_note_break(CALLER("sbrk"), (uintptr_t)old, change);
    return old;
}
