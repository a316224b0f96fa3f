/* mmap's family. libc's own calls (thread stacks, malloc's heaps) do not come this way. */
#include "preload/calls/mapping.h"
#include "preload/hooks/heap.h"
#include "preload/hooks/wrapper.h"
#include "preload/record/host.h"

#include <unistd.h>

REAL_DECLARE(brk);
REAL_DECLARE(sbrk);

#define MAPS(name, label)                                                                                              \
    REAL_DEFINE(name);                                                                                                 \
    ANY_WRAPPER_ALONE(name) {                                                                                          \
        return mapping_serve(&(struct mapping_call){CALLER(#label), &real_##name, SYS_##label}, ANY_ARGUMENTS);        \
    }

MAPS(mmap, mmap)
MAPS(mmap64, mmap)
MAPS(munmap, munmap)
MAPS(mremap, mremap)
MAPS(mprotect, mprotect)
MAPS(pkey_mprotect, mprotect)
MMAP_FAMILY(OWN_NAME)

EXPORT void *sbrk(intptr_t change) {
    void *old = REAL(sbrk)(change);
    if ((intptr_t)old != -1)
        mapping_note_break(CALLER("sbrk"), (uintptr_t)old, (uintptr_t)old + (uintptr_t)change);
    return old;
}

/* libc's sbrk may call this one by name, for malloc or for the wrapper above. */
EXPORT int brk(void *end) {
    bool is_libcs = range_contains(&host.libc, (uintptr_t)__builtin_return_address(0));
    void *old = is_libcs ? end : REAL(sbrk)(0);
    int result = REAL(brk)(end);
    if (result == 0 && !is_libcs)
        mapping_note_break(CALLER("brk"), (uintptr_t)old, (uintptr_t)REAL(sbrk)(0));
    return result;
}
