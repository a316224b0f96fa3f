/* The mapping calls, for a program that makes them through `syscall`. */
#pragma once

#include "preload/hooks/wait.h"

#include <sys/syscall.h>

INLINE bool mmap_is_syscall(long number) {
    return number == SYS_mmap || number == SYS_munmap || number == SYS_mremap || number == SYS_mprotect;
}

long mmap_syscall(const struct caller *caller, long number, ANY_PARAMETERS);
