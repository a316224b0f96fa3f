/* What the program itself says is no leak, through LeakSanitizer's interface. A hook may use these. */
#pragma once

#include "preload/leaks/graph.h"
#include "preload/state/state.h"

/* The block that holds this address, and so all that it points to. */
void excuses_add_block(uintptr_t address);

/* Between these the thread's new blocks are excused. They nest. The thread keeps to the slow path meanwhile. */
void excuses_begin(void);
void excuses_end(void);

INLINE void excuses_note_allocation(const void *block) {
    if (UNLIKELY(local.excuse_depth))
        excuses_add_block((uintptr_t)block);
}

/* A range is a root while it has been added more often than removed. */
void excuses_add_root(struct range range);
void excuses_remove_root(struct range range);

/* Takes all of them as roots. Needs the slow-path lock. */
void excuses_reach(struct graph *graph);
