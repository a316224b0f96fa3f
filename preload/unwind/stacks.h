/* The ledger's frames and stacks. A stack is its caller's stack plus a frame, and has one id for all threads.
 * A hook or a signal handler may use these. */
#pragma once

#include "preload/sys/ledger.h"

enum { STACK_BITS = 22, MAX_STACKS = 1 << STACK_BITS, MAX_FRAMES = 1 << 20 };

extern HIDDEN struct ledger_stacks *stacks_records[MAX_STACKS / LEDGER_STACKS_PER_RECORD];

/* Adds the markers. False when the ledger has no room. */
bool stacks_init(void);

/* A new frame, or MARKER_UNKNOWN when there is no room. It seldom takes the slow-path lock. */
uint32_t stacks_add_frame(uint32_t module, uint64_t offset);

/* Finds or adds the stack, with no lock. Returns MARKER_TOO_MANY when the table is full, and for all inside that. */
uint32_t stacks_child(uint32_t parent, uint32_t frame);

/* The same for a wrapped call, which still gets its place under MARKER_TOO_MANY. */
uint32_t stacks_leaf(uint32_t parent, uint32_t label);

INLINE struct ledger_stack *stacks_at(uint32_t id) {
    return &stacks_records[id / LEDGER_STACKS_PER_RECORD]->stacks[id % LEDGER_STACKS_PER_RECORD];
}

INLINE bool stacks_is_overflow(uint32_t id) {
    return id == MARKER_TOO_MANY || stacks_at(id)->parent == MARKER_TOO_MANY;
}

/* A wrapped call has no children, so that word is free for a note. NULL for a marker. */
INLINE uint32_t *stacks_leaf_note(uint32_t id) {
    return id < MARKERS ? NULL : &stacks_at(id)->child;
}
