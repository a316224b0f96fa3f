/* Says where resident memory lies, by going through the address space. Needs the slow-path lock and its stack, unless a
 * function says otherwise.
 *
 * The kernel's totals say how much is files and how much is private. A census divides the private part among the
 * allocator, the program's mappings, stacks, globals and what a forked child inherited. While the program runs, that is
 * done in steps of under a millisecond, each by whichever thread passes when it is due. A thorough census also goes
 * through the live blocks, to find what pins the allocator's free memory; only the end and a scan take one. */
#pragma once

#include "preload/sys/ledger.h"

/* When there may next be a step to take; 0 if there is none. */
extern HIDDEN uint64_t census_due_ns;

void census_continue(void);

/* Takes a step if one is due, and says whether it was. Needs no lock. */
INLINE bool census_note_time(uint64_t now_ns) {
    uint64_t due_ns = PEEK(census_due_ns);
    if (LIKELY(!due_ns || now_ns < due_ns))
        return false;
    census_continue();
    return true;
}

/* Begins a census if resident memory has changed and the time budget allows. The largest and the latest are kept. */
void census_consider(const struct ledger_resident *resident, bool is_due);

/* For the profile that is about to be written. It is thorough if much is free, or with the retention event. */
void census_take_last(const struct ledger_resident *resident);

/* For a copy of the process, which cannot add to the ledger: the first before it is made, and the second in it. */
struct ledger_census *census_reserve(void);
void census_take_thoroughly(struct ledger_census *slot, const struct ledger_resident *resident);

/* In the parent, before it forks a child that will be recorded. Needs no lock. */
void census_note_fork(void);
void census_begin_child(void);
