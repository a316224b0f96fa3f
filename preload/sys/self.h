/* Where this library lies in memory. */
#pragma once

#include "preload/sys/compiler.h"

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

extern HIDDEN char self_start[] __asm__("__ehdr_start");
extern HIDDEN char wiped_start[], wiped_end[];

/* It was loaded into a process that was running already, and starts only when the analyzer says so. */
extern HIDDEN bool self_is_late;

INLINE bool self_contains(uintptr_t address) {
    return address >= (uintptr_t)self_start && address < (uintptr_t)wiped_end;
}
