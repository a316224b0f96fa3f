/* A thread's current wait, and the rows for finished ones. The caller holds the thread's gate. */
#pragma once

#include "preload/record/thread.h"

enum wait_outcome { WAIT_ABANDONED, WAIT_DONE, WAIT_TIMED_OUT };

/* Publishes the wait, so that it shows even if it never ends. Sets its time. */
void waits_open(struct thread *thread, struct ledger_wait wait, struct waiting waiting);

/* Records the current wait, if there is one, and returns the time of its end, else 0. */
uint64_t waits_close(struct thread *thread, enum wait_outcome outcome);

/* Takes the first reading for the calling thread. */
void waits_init_usage(struct thread *thread);

/* How often the calling thread has given up the CPU, or -1. It needs no gate. */
long waits_count_switches(void);
