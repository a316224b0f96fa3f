/* Gives each thread its state and its entry in the ledger, and takes them back when it has gone.
 *
 * The first threads have an entry each. Once they are many, or the ledger is large, a thread adds to the entry of one
 * that has ended: if it can be, one that started in the same function. */
#pragma once

#include "preload/state/thread.h"

/* Call once, before the first adoption. */
void threads_init(void);

/* Sets `local.thread`, to NULL if there is no room. For a thread that has just been created, `created_ns` says when
 * and `routine` with what; else both are 0. */
void threads_adopt(uint64_t created_ns, const void *routine);

/* Makes the state of another thread, which was there before the attach and takes it over at its first wrapped call.
 * NULL if it has one already. The second finds it until then. Both need the slow-path lock. */
struct thread *threads_inherit(int tid);
struct thread *threads_inherited(int tid);

/* They do when the library sends them signals; see sys/signal_stack.h. */
bool threads_have_signal_stacks(void);

/* Call in the parent, before each fork. */
void threads_note_fork(void);

void threads_rename(pthread_t handle, const char *name);

/* The first of all thread states, whose entries have `end_ns` set if they are not in use. */
struct thread *threads_first(void);
