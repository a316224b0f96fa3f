/* Says where resident memory lies, by going through the address space. Needs the slow-path lock and its stack.
 *
 * The kernel's totals say how much is files and how much is private. A census divides the private part among the
 * allocator, the program's mappings, stacks and globals, and costs about a microsecond for each MiB. A thorough one
 * also goes through the live blocks, to find what pins the allocator's free memory. */
#pragma once

#include "preload/sys/ledger.h"

/* Takes a census if resident memory has changed and the time budget allows. The largest and the latest are kept. */
void census_consider(const struct ledger_resident *resident, bool is_due);

/* For the profile that is about to be written. It is thorough if much is free, or with the retention event. */
void census_take_last(const struct ledger_resident *resident);

/* For a copy of the process, which cannot add to the ledger: the first before it is made, and the second in it. */
struct ledger_census *census_reserve(void);
void census_take_thoroughly(struct ledger_census *slot, const struct ledger_resident *resident);

/* In the parent, so that the child knows how much it inherits. Takes no lock. */
void census_note_fork(void);
void census_begin_child(void);
