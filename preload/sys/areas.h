/* The lines of /proc/self/maps. Free of malloc, stdio and locks. */
#pragma once

#include "preload/sys/arena.h"

enum area_backing { AREA_ANONYMOUS, AREA_BREAK, AREA_FIRST_STACK, AREA_MEMORY_FILE, AREA_FILE };

struct area {
    struct range range;
    bool readable, writable, executable, shared;
    bool is_device; /* or another of the kernel's objects: reading it may have effects */
    enum area_backing backing;
    uint32_t unnamed_device; /* the minor number of its file system, if the major one is 0 as for tmpfs; else 0 */
};

/* Calls `visit` with each, in order, while it returns true. Returns 0, -ENOMEM if it did not, or another negated error
 * number. */
int areas_visit(bool (*visit)(const struct area *area, void *context), void *context);

/* The same, but those that end before the address may be left out. From Linux 6.11 on they then cost nothing. */
int areas_visit_from(uintptr_t address, bool (*visit)(const struct area *area, void *context), void *context);
