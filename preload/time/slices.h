/* The flight recorder. A slice is one wait, one scope, or one gap between two calls, with its times. The caller holds
 * the thread's gate.
 *
 * A thread keeps its latest long slices, and its slowest. Only the analyzer knows which waits are idle, so no one stack
 * may fill the list of the slowest. The lists grow a cell at a time from the process's budget, and a thread that reuses
 * the state of an ended thread takes over its lists too. */
#pragma once

#include "preload/state/thread.h"

/* Set once, as the image starts. */
extern HIDDEN struct slices_limits {
    uint64_t long_ns;     /* of a wait or a scope */
    uint64_t long_gap_ns; /* between two wrapped calls that may block */
} slices_limits;

void slices_init(void);

/* `slice` lacks its thread and what came before it. One that is not long is kept only among the slowest. */
void slices_add(struct thread *thread, struct ledger_slice slice);

void slices_add_scope(struct thread *thread, uint32_t name, uint64_t since_ns, uint64_t now_ns);

/* For the time since the thread's last call that may block. */
void slices_add_gap(struct thread *thread, uint64_t now_ns);
