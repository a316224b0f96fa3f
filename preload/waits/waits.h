/* A thread's current wait, and the rows for finished ones. The caller holds the thread's gate. */
#pragma once

#include "preload/state/thread.h"

enum wait_outcome { WAIT_ABANDONED, WAIT_DONE, WAIT_TIMED_OUT };

/* Publishes the wait that the caller has filled in, but for its kind and time, in the thread and its entry. It then
 * shows even if it never ends. */
void waits_open(struct thread *thread, uint32_t kind);

/* Records the current wait, if there is one, and returns the time of its end, else 0. */
uint64_t waits_close(struct thread *thread, enum wait_outcome outcome);

/* The thread is about to wake one waiter on the address, or all. */
void waits_signal(struct thread *thread, uintptr_t address, uint32_t stack, bool all);

/* Records the wait, if any, that the thread was in when the process was attached to. */
void waits_close_inherited(struct thread *thread);
