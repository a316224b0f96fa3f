/* What a parent and its forked children know of each other's memory.
 *
 * A child has none of its parent's tables, since copying them would slow every fork. So the parent's census notes the
 * stack that allocated each of its pages, the child's census notes the pages that it no longer shares, and the analyzer
 * joins the two. An *heir* is a child that did not go straight to exec. A parent with no heirs notes nothing. */
#pragma once

#include "preload/sys/ledger.h"

/* What the parent had when it forked; all zeros in a process that was not forked. */
struct heritage {
    uint64_t heap_bytes;
    uint64_t most_bytes; /* of private memory in RAM */
    uintptr_t break_end;
};

extern HIDDEN struct heritage forks_heritage;

/* In the parent, before the fork. Returns whether the child is counted as an heir. Takes no lock. */
bool forks_note_fork(void);

/* In the child. */
void forks_begin_child(void);
void forks_note_idle_exec(void);
bool forks_has_parent(void);

/* Of all time. */
int64_t forks_count_heirs(void);

/* The ledger's note for the page at this address, and those to the end of its window. NULL when there is no room. Needs
 * the slow-path lock. */
uint32_t *forks_page_notes(uintptr_t address, unsigned page_shift);
