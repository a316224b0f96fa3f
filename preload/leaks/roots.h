/* Where the search for reachable blocks starts. */
#pragma once

#include "include/ledger.h"
#include "preload/leaks/graph.h"
#include "preload/sys/cpu.h"

/* What the thread that ends the process still had in hand. */
struct last_frame {
    uintptr_t sp;
    uintptr_t registers[CPU_KEPT_REGISTER_COUNT];
};

/* Call once, at the start: it takes the loader's lock. */
void roots_init(void);

/* Makes a root of a table of the library's that holds pointers for the program. There is room for one. */
void roots_include(const void *table, size_t size);

/* Enters every module that has data in the ledger, which a copy of the process could not do. */
void roots_note_modules(void);

/* Returns SCAN_DONE, or why the roots are not known. With `wide`, some blocks have no record and could point to those
 * that have, so all writable memory is a root, but for the recorded blocks and the library's own. `last` is NULL if the
 * caller is among the stopped threads. */
enum ledger_scan roots_reach(struct graph *graph, const struct last_frame *last, bool wide);
