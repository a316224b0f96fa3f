/* The flight recorder: single waits, scopes and stretches between calls, with their times. The caller holds the
 * thread's gate.
 *
 * A thread keeps its latest long ones, and its slowest. Which waits are idle is for the analyzer to say, so no stack
 * may fill the list of the slowest. The lists grow a cell at a time from the process's budget, and a thread that takes
 * over an ended one's state takes its lists too. */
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
