/* What is done around the calls that change the address space. */
#pragma once

#include "preload/sys/cpu.h"
#include "preload/sys/real.h"

#include <sys/syscall.h>

struct mapping_call {
    const struct caller *caller;
    const struct real *real; /* NULL for `syscall` */
    long number;             /* of the system call */
};

INLINE bool mapping_is_syscall(long number) {
    return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap || number == SYS_mprotect;
}

/* Makes the call, and records what it did. */
long mapping_serve(const struct mapping_call *call, ANY_PARAMETERS);

/* What the program takes by moving the break counts as a mapping. */
void mapping_note_attached(const struct caller *caller, uintptr_t address, size_t size);
void mapping_note_break(const struct caller *caller, uintptr_t old, uintptr_t new, bool is_refused);
